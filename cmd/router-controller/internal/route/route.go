// Package route renders a service's managed HTTPRoutes from its merged spec. It is pure.
//
// The stock preset, one left by KServe and a user's http.spec all pass through the same steps, so
// nothing here depends on a rule's name or position.
package route

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/parentref"
	"github.com/quartet-serving/quartet/shared/problem"
)

// GroupLabel is on the routes of a routing group's members.
const GroupLabel = "serving.kserve.io/routing-group"

// A route with no rule would be given one that matches every request to the gateway.
var errNoRule = problem.New(problem.InvalidSpec, "spec.router.route.http.spec.rules: every rule matches on the model's name, "+
	"and model-based routing is off or the name cannot be matched; add a rule that matches on another path")

// Input is all that the routes depend on.
type Input struct {
	Service *llm.Service
	Config  config.Ingress
	// Gateways are those of the parents that could be read.
	Gateways []*gatewayv1.Gateway
	// Backend stands in for the default pool.
	Backend Backend
	// Shares split the traffic that is addressed to the model rather than to this service.
	Shares []Share
	// NoTimeouts is for a gateway that is known to reject them.
	NoTimeouts bool
	// Live are the managed routes as they are.
	Live []*gatewayv1.HTTPRoute
}

// Output is the wanted routes.
type Output struct {
	// Routes starts with the main route. Any others hold the adapters that do not fit in it.
	Routes []*gatewayv1.HTTPRoute
	// Ignored says what the spec asks for and the routes do not do.
	Ignored []string
}

// Render returns the routes of a service that manages its own.
func Render(in Input) (Output, error) {
	s := in.Service
	main := &gatewayv1.HTTPRoute{ObjectMeta: llm.ChildMeta(s, llm.SuffixRoute, llm.ComponentRouter), Spec: *ownSpec(s).DeepCopy()}
	if group := s.Spec.Router.Route.Group; group != nil {
		main.Labels[GroupLabel] = *group
	}
	main.Spec.ParentRefs = Parents(s, in.Config.Gateway)
	children.DefaultHTTPRoute(main)
	shortenNames(main, s)

	var out Output
	if in.Config.DisableHTTPRouteTimeout && dropTimeouts(main.Spec.Rules) {
		out.Ignored = append(out.Ignored, "the route's timeouts are left out, since the ConfigMap sets ingress.disableHTTPRouteTimeout")
	} else if in.NoTimeouts && dropTimeouts(main.Spec.Rules) {
		out.Ignored = append(out.Ignored, "the route's timeouts are left out, since its gateway rejects a route that has any")
	}
	models := modelsFor(in)
	main.Spec.Rules = models.prune(main.Spec.Rules)
	shared, mixed := false, false
	for i := range main.Spec.Rules {
		rule := &main.Spec.Rules[i]
		splits := setBackends(rule, in)
		shared, mixed = shared || splits, mixed || (splits && len(rule.BackendRefs) > len(in.Shares))
	}
	if mixed {
		out.Ignored = append(out.Ignored, "in a rule of spec.router.route.http.spec that has other backends too, the weights of the group's members replace "+
			"the weight of this service; give those backends weights on the scale of spec.router.route.weight")
	}
	if len(in.Shares) > 0 && !shared {
		out.Ignored = append(out.Ignored, "spec.router.route.group splits none of this route's traffic; "+
			"add a rule that leads to this service by a path outside "+ServicePath(s)+", or by the model header")
	}
	out.Ignored = append(out.Ignored, models.ignored()...)
	var err error
	out.Routes, err = spread(main, s.Name, models, in.Live)
	return out, err
}

func ownSpec(s *llm.Service) *gatewayv1.HTTPRouteSpec {
	if http := s.Spec.Router.Route.HTTP; http != nil && http.Spec != nil {
		return http.Spec
	}
	return &gatewayv1.HTTPRouteSpec{}
}

// GatewayRefs returns router.gateway.refs as a route would name them.
func GatewayRefs(s *llm.Service) []gatewayv1.ParentReference {
	if s.Spec.Router == nil || s.Spec.Router.Gateway == nil {
		return nil
	}
	var parents []gatewayv1.ParentReference
	for _, ref := range s.Spec.Router.Gateway.Refs {
		parent := gatewayRef(ref.Namespace, ref.Name)
		if section := ptr.Deref(ref.SectionName, ""); section != "" {
			parent.SectionName = ptr.To(gatewayv1.SectionName(section))
		}
		parents = append(parents, parent)
	}
	return parents
}

// Parents returns the parentRefs of a service's managed routes.
func Parents(s *llm.Service, defaultGateway types.NamespacedName) []gatewayv1.ParentReference {
	if refs := GatewayRefs(s); len(refs) > 0 {
		return refs
	}
	if refs := new(ownSpec(s).CommonRouteSpec).DeepCopy().ParentRefs; len(refs) > 0 {
		return refs
	}
	return []gatewayv1.ParentReference{gatewayRef(defaultGateway.Namespace, defaultGateway.Name)}
}

func gatewayRef(namespace, name string) gatewayv1.ParentReference {
	ref := gatewayv1.ParentReference{
		Group: ptr.To[gatewayv1.Group](gatewayv1.GroupName), Kind: ptr.To[gatewayv1.Kind](parentref.KindGateway), Name: gatewayv1.ObjectName(name),
	}
	if namespace != "" {
		ref.Namespace = ptr.To(gatewayv1.Namespace(namespace))
	}
	return ref
}

// dropTimeouts reports whether any of them set a limit. The preset's only lift the gateway's own.
func dropTimeouts(rules []gatewayv1.HTTPRouteRule) (limited bool) {
	for i := range rules {
		if t := rules[i].Timeouts; t != nil && (ptr.Deref(t.Request, "0s") != "0s" || ptr.Deref(t.BackendRequest, "0s") != "0s") {
			limited = true
		}
		rules[i].Timeouts = nil
	}
	return limited
}

// ServicePath is the prefix under which requests reach this service and no other.
func ServicePath(s *llm.Service) string { return "/" + s.Namespace + "/" + s.Name }

// Under reports whether a path is the prefix itself, or lies beneath it.
func Under(path, prefix string) bool { return path == prefix || strings.HasPrefix(path, prefix+"/") }

// Path returns the path that a match names, after defaults.
func Path(match gatewayv1.HTTPRouteMatch) string {
	if match.Path == nil {
		return "/"
	}
	return ptr.Deref(match.Path.Value, "/")
}
