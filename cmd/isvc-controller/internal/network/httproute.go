package network

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/internal/autoscale"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/problem"
)

const (
	defaultTimeoutSeconds = 60
	// maxDurationPart is the largest number that one unit of a Gateway API duration takes.
	maxDurationPart = 99999
)

// routeName keeps the predictor's route, and so its host, across promotions of canaries.
func (t Topology) routeName(c *isvc.Component) string { return t.Service.Name + "-" + string(c.Type) }

func (t Topology) httpRoutes(h hosts) ([]Route, error) {
	if !t.HasGatewayAPI {
		return nil, problem.New(problem.CRDNotInstalled,
			"the cluster does not serve HTTPRoute (gateway.networking.k8s.io/v1); install Gateway API, or turn off ingress.enableGatewayApi in the ConfigMap")
	}
	gateway, err := t.gateway()
	if err != nil {
		return nil, err
	}
	var routes []Route
	add := func(name string, r Route, hostnames []string, rules []gatewayv1.HTTPRouteRule) {
		route := &gatewayv1.HTTPRoute{ObjectMeta: t.Service.RouteMetadata(name, t.Config), Spec: gatewayv1.HTTPRouteSpec{Rules: rules}}
		route.Spec.ParentRefs = []gatewayv1.ParentReference{{
			Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: new(gatewayv1.Kind("Gateway")),
			Namespace: new(gatewayv1.Namespace(gateway.Namespace)), Name: gatewayv1.ObjectName(gateway.Name),
		}}
		for _, host := range hostnames {
			route.Spec.Hostnames = append(route.Spec.Hostnames, gatewayv1.Hostname(host))
		}
		FollowReadiness(route, t.isReady)
		r.Object = route
		routes = append(routes, r)
	}
	for _, c := range t.Service.Stable() {
		// A domainTemplate may give all one host, and a gateway would then send the service's requests to the oldest route.
		if h.components[c.Type] == h.service && c != t.Service.Entry() {
			continue
		}
		add(t.routeName(c), Route{Title: Title(c.Type), Waits: !t.Ready[c.Name], Extra: c != t.Service.Predictor()}, []string{h.components[c.Type]}, t.catchAll(c))
	}
	add(t.Service.Name, Route{Title: serviceTitle, Waits: t.waitsForAny()}, t.withExtraHosts(h.service), append(t.explainRules(), t.catchAll(t.Service.Entry())...))
	if t.Config.Ingress.PathTemplate != "" {
		path, err := t.sharedPath()
		if err != nil {
			return nil, err
		}
		// A route of its own, or the catch-all would claim the whole shared domain.
		add(t.Service.Name+"-path", Route{Title: serviceTitle, Waits: t.waitsForAny(), Extra: true}, []string{t.Config.Ingress.IngressDomain}, t.pathRules(path))
	}
	return routes, nil
}

func (t Topology) gateway() (types.NamespacedName, error) {
	text := t.Service.Annotations[isvc.GatewayAnnotation]
	if text == "" {
		return t.Config.Ingress.Gateway, nil
	}
	gateway := types.NamespacedName{Namespace: t.Service.Namespace, Name: text}
	if namespace, name, qualified := strings.Cut(text, "/"); qualified {
		gateway = types.NamespacedName{Namespace: namespace, Name: name}
	}
	if len(validation.IsDNS1123Label(gateway.Namespace))+len(validation.IsDNS1123Subdomain(gateway.Name)) > 0 {
		return gateway, problem.New(problem.InvalidSpec, "annotation %s is %.80q; write a Gateway's name, or its namespace/name", isvc.GatewayAnnotation, text)
	}
	return gateway, nil
}

func match(kind gatewayv1.PathMatchType, path string) gatewayv1.HTTPRouteMatch {
	return gatewayv1.HTTPRouteMatch{Path: &gatewayv1.HTTPPathMatch{Type: &kind, Value: &path}}
}

// plainPort is the port of a component's Service for requests that are not gRPC. One named for h2c may take those too.
func (t Topology) plainPort(c *isvc.Component) int32 {
	service := t.Services[c.Name]
	if grpc, plain := portsByKind(service); plain != nil && grpc != nil && grpc.Port == httpPort && strings.Contains(grpc.Name, "grpc") {
		return plain.Port
	}
	return httpPort
}

// MissingPorts names the canaries whose Services lack a port to which the route sends their share.
func (t Topology) MissingPorts() (notes []string) {
	if !SplitsTraffic(t.Service, t.Exposure) {
		return nil
	}
	for _, canary := range t.Service.Canaries() {
		for _, rule := range t.catchAll(t.Service.Predictor()) {
			port, service := *rule.BackendRefs[0].Port, t.Services[canary.Name]
			if !IsPlaceholder(service) && !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port }) {
				notes = append(notes, fmt.Sprintf("%s lacks the stable predictor's port %d, so its share of those requests fails; declare the same ports in the same order",
					canary.Path, port))
			}
		}
	}
	return notes
}

func (t Topology) catchAll(c *isvc.Component) []gatewayv1.HTTPRouteRule {
	everything := match(gatewayv1.PathMatchPathPrefix, "/")
	grpc, plain := portsByKind(t.Services[c.Name])
	if grpc == nil || plain == nil {
		return []gatewayv1.HTTPRouteRule{t.rule(c, httpPort, everything)}
	}
	calls := match(gatewayv1.PathMatchPathPrefix, "/inference.GRPCInferenceService")
	if !t.coreOnly() {
		calls.Headers = []gatewayv1.HTTPHeaderMatch{{Type: new(gatewayv1.HeaderMatchRegularExpression), Name: "content-type", Value: "^application/grpc.*"}}
	}
	return []gatewayv1.HTTPRouteRule{t.rule(c, grpc.Port, calls), t.rule(c, plain.Port, everything)}
}

// coreOnly takes the switch for gateways that reject timeouts, such as GKE's, to mean that regular
// expressions would be rejected too.
func (t Topology) coreOnly() bool { return t.Config.Ingress.DisableHTTPRouteTimeout }

func (t Topology) explainPath() string {
	model := t.ExplainedModel
	if len(validation.IsConfigMapKey(model)) > 0 {
		model = t.Service.Name
	}
	return "/v1/models/" + model + ":explain"
}

// explainRules has an exact match beside the pattern, since gateways differ on whether a pattern
// outranks the catch-all's prefix, and all agree that an exact path does.
func (t Topology) explainRules() []gatewayv1.HTTPRouteRule {
	explainer := t.Service.Component(v1beta1.ExplainerComponent)
	if explainer == nil {
		return nil
	}
	var matches []gatewayv1.HTTPRouteMatch
	if !t.coreOnly() {
		matches = append(matches, match(gatewayv1.PathMatchRegularExpression, `^/v1/models/[\w-]+:explain$`))
	}
	return []gatewayv1.HTTPRouteRule{t.rule(explainer, t.plainPort(explainer), append(matches, match(gatewayv1.PathMatchExact, t.explainPath()))...)}
}

func (t Topology) pathRules(path string) (rules []gatewayv1.HTTPRouteRule) {
	add := func(c *isvc.Component, m gatewayv1.HTTPRouteMatch, rewrite gatewayv1.HTTPPathModifier) {
		rule := t.rule(c, t.plainPort(c), m)
		rule.Filters = append(rule.Filters, gatewayv1.HTTPRouteFilter{
			Type: gatewayv1.HTTPRouteFilterURLRewrite, URLRewrite: &gatewayv1.HTTPURLRewriteFilter{Path: &rewrite},
		})
		rules = append(rules, rule)
	}
	if explainer := t.Service.Component(v1beta1.ExplainerComponent); explainer != nil {
		add(explainer, match(gatewayv1.PathMatchExact, path+t.explainPath()),
			gatewayv1.HTTPPathModifier{Type: gatewayv1.FullPathHTTPPathModifier, ReplaceFullPath: new(t.explainPath())})
	}
	add(t.Service.Entry(), match(gatewayv1.PathMatchPathPrefix, path),
		gatewayv1.HTTPPathModifier{Type: gatewayv1.PrefixMatchHTTPPathModifier, ReplacePrefixMatch: new("/")})
	return rules
}

func (t Topology) rule(c *isvc.Component, port int32, matches ...gatewayv1.HTTPRouteMatch) gatewayv1.HTTPRouteRule {
	rule := gatewayv1.HTTPRouteRule{Matches: matches, BackendRefs: t.backends(c, port), Filters: []gatewayv1.HTTPRouteFilter{{
		Type: gatewayv1.HTTPRouteFilterRequestHeaderModifier,
		RequestHeaderModifier: &gatewayv1.HTTPHeaderFilter{Set: []gatewayv1.HTTPHeader{
			{Name: "KServe-Isvc-Name", Value: t.Service.Name}, {Name: "KServe-Isvc-Namespace", Value: t.Service.Namespace},
		}},
	}}}
	if !t.Config.Ingress.DisableHTTPRouteTimeout {
		seconds := ptr.Deref(c.TimeoutSeconds, t.defaultTimeout())
		timeout := fmt.Sprintf("%ds", seconds)
		if seconds > maxDurationPart {
			timeout = fmt.Sprintf("%dh%ds", min(seconds/3600, maxDurationPart), seconds%3600)
		}
		rule.Timeouts = &gatewayv1.HTTPRouteTimeouts{Request: new(gatewayv1.Duration(timeout))}
	}
	return rule
}

// defaultTimeout leaves time for a wake, also to a request that passes through another component first.
func (t Topology) defaultTimeout() int64 {
	if slices.ContainsFunc(t.Service.Components, func(c *isvc.Component) bool { return c.Requests != nil }) {
		return autoscale.DefaultTimeoutSeconds
	}
	return defaultTimeoutSeconds
}

func (t Topology) isReady(service string) bool {
	return slices.ContainsFunc(t.Service.Components, func(c *isvc.Component) bool { return t.Services[c.Name].Name == service && t.Ready[c.Name] })
}

// backends gives each canary its share of the stable predictor's requests.
func (t Topology) backends(c *isvc.Component, port int32) []gatewayv1.HTTPBackendRef {
	backend := func(name string) gatewayv1.HTTPBackendRef {
		return gatewayv1.HTTPBackendRef{BackendRef: gatewayv1.BackendRef{BackendObjectReference: gatewayv1.BackendObjectReference{
			Kind: new(gatewayv1.Kind("Service")), Name: gatewayv1.ObjectName(name), Namespace: new(gatewayv1.Namespace(t.Service.Namespace)), Port: &port,
		}}}
	}
	backends := []gatewayv1.HTTPBackendRef{backend(c.Name)}
	for _, canary := range t.Service.Canaries() {
		if c == t.Service.Predictor() {
			share := backend(t.Services[canary.Name].Name)
			share.Weight = new(canary.Canary.Percent)
			backends[0].Weight = new(*cmp.Or(backends[0].Weight, new(int32(100))) - canary.Canary.Percent)
			backends = append(backends, share)
		}
	}
	return backends
}
