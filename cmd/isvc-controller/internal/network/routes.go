package network

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Exposure is the kind of route that a service gets.
type Exposure int

// The kinds of route.
const (
	Private Exposure = iota
	ByIngress
	ByGateway
)

// Configured is the kind of route that the ConfigMap gives a service which may be published.
func Configured(cfg *config.Config) Exposure {
	switch in := cfg.Ingress; {
	case in.IngressDomain == "svc.cluster.local", in.DisableIngressCreation:
		return Private
	case in.EnableGatewayAPI:
		return ByGateway
	}
	return ByIngress
}

// SplitsTraffic reports whether a service's canaries get their share of its requests. An Ingress has
// no weights, and a transformer calls the stable predictor's Service.
func SplitsTraffic(s *isvc.Service, exposure Exposure) bool {
	return exposure == ByGateway && s.Entry() == s.Predictor()
}

// Topology is what routes are made from.
type Topology struct {
	Service  *isvc.Service
	Config   *config.Config
	Exposure Exposure
	// Services and Ready are keyed by a component's name.
	Services map[string]*corev1.Service
	Ready    map[string]bool
	// Address is the predictor's Service under the name that its callers know.
	Address *corev1.Service
	// ExplainedModel is the model's name as the explainer knows it.
	ExplainedModel string
	// HasGatewayAPI is whether the cluster serves HTTPRoutes.
	HasGatewayAPI bool
}

// Routes is how a service is reached.
type Routes struct {
	Exposure Exposure
	// All is in the order in which errors are reported.
	All           []Route
	URL, Address  string
	ComponentURLs map[v1beta1.ComponentType]string
}

// Route is an Ingress or an HTTPRoute.
type Route struct {
	Object client.Object
	// Title says whose it is: a component's, or the InferenceService's.
	Title string
	// Extra says that it adds an address, and takes no request from the other routes.
	Extra bool
	// Waits is true while a component behind it is not ready. It is then not made, and only its shares change.
	Waits bool
}

const serviceTitle = "InferenceService"

// Title capitalises a component's type, as its condition does.
func Title(kind v1beta1.ComponentType) string {
	return strings.ToUpper(string(kind[:1])) + string(kind[1:])
}

// hosts holds the service's own host and those of its components.
type hosts struct {
	service    string
	components map[v1beta1.ComponentType]string
}

// Render makes a service's routes. Every error is a problem.
func (t Topology) Render() (*Routes, error) {
	r := &Routes{
		Exposure: t.Exposure, Address: address(t.known(t.Service.Entry()), t.Config.Environment.ClusterDomain),
		ComponentURLs: map[v1beta1.ComponentType]string{},
	}
	if err := t.Config.Err(config.KeyIngress); err != nil && r.Exposure != Private {
		return nil, err
	}
	scheme := t.Config.Ingress.URLScheme
	if r.Exposure == ByIngress && t.Service.Annotations[isvc.TLSSecretAnnotation] != "" {
		scheme = "https"
	}
	var errs []error
	locate := func(name string, c *isvc.Component) (host, url string) {
		host, err := t.host(name, r.Exposure != Private)
		if err != nil {
			errs = append(errs, err)
			return "", address(t.known(c), t.Config.Environment.ClusterDomain)
		}
		return host, scheme + "://" + host
	}
	h := hosts{components: map[v1beta1.ComponentType]string{}}
	h.service, r.URL = locate(t.Service.Name, t.Service.Entry())
	for _, c := range t.Service.Stable() {
		name := t.known(c).Name
		if r.Exposure == ByGateway {
			name = t.routeName(c)
		}
		h.components[c.Type], r.ComponentURLs[c.Type] = locate(name, c)
	}

	var err error
	switch {
	case r.Exposure == Private:
	case len(errs) > 0:
		err = errs[0]
	case r.Exposure == ByIngress:
		r.All, err = t.ingress(h)
	default:
		r.All, err = t.httpRoutes(h)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// known returns the Service by which callers know a component.
func (t Topology) known(c *isvc.Component) *corev1.Service {
	if c == t.Service.Predictor() {
		return t.Address
	}
	return t.Services[c.Name]
}

func (t Topology) waitsForAny() bool {
	return slices.ContainsFunc(t.Service.Stable(), func(c *isvc.Component) bool { return !t.Ready[c.Name] })
}

// objectName reads an annotation that names an object.
func (t Topology) objectName(annotation, kind string) (string, error) {
	name := t.Service.Annotations[annotation]
	if name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", problem.New(problem.InvalidSpec, "annotation %s is %.80q; write the name of %s", annotation, name, kind)
	}
	return name, nil
}

func (t Topology) ingress(h hosts) ([]Route, error) {
	class, classErr := t.objectName(isvc.IngressClassAnnotation, "an IngressClass")
	secret, secretErr := t.objectName(isvc.TLSSecretAnnotation, "a TLS Secret in this namespace")
	if err := cmp.Or(classErr, secretErr); err != nil {
		return nil, err
	}
	ingress := &networkingv1.Ingress{ObjectMeta: t.Service.RouteMetadata(t.Service.Name, t.Config)}
	// The API server rejects a class that contradicts the older annotation for it, or that is no name, as that annotation may be.
	const olderKey = "kubernetes.io/ingress.class"
	older := ingress.Annotations[olderKey]
	if class = cmp.Or(class, older, t.Config.Ingress.IngressClassName); class != older {
		delete(ingress.Annotations, olderKey)
	}
	if class != "" && len(validation.IsDNS1123Subdomain(class)) == 0 {
		ingress.Spec.IngressClassName = &class
	}
	var all []string
	rule := func(host string, c *isvc.Component) {
		if slices.Contains(all, host) {
			return
		}
		all = append(all, host)
		ingress.Spec.Rules = append(ingress.Spec.Rules, networkingv1.IngressRule{Host: host, IngressRuleValue: networkingv1.IngressRuleValue{
			HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{
				Path: "/", PathType: new(networkingv1.PathTypePrefix),
				Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: c.Name, Port: networkingv1.ServiceBackendPort{Number: httpPort}}},
			}}},
		}})
	}
	// This is KServe's order, which spares an inherited Ingress a needless change.
	transformer, explainer := t.Service.Component(v1beta1.TransformerComponent), t.Service.Component(v1beta1.ExplainerComponent)
	if transformer != nil && explainer != nil && h.components[explainer.Type] != h.service {
		rule(h.components[explainer.Type], explainer)
	}
	rule(h.service, t.Service.Entry())
	for _, c := range slices.Backward(t.Service.Stable()) {
		rule(h.components[c.Type], c)
	}
	if secret != "" {
		ingress.Spec.TLS = []networkingv1.IngressTLS{{Hosts: all, SecretName: secret}}
	}
	return []Route{{Object: ingress, Title: serviceTitle, Waits: t.waitsForAny()}}, nil
}

// Backends names the Services that an Ingress or an HTTPRoute sends requests to.
func Backends(route client.Object) (services []string) {
	switch route := route.(type) {
	case *networkingv1.Ingress:
		for _, rule := range route.Spec.Rules {
			for _, path := range cmp.Or(rule.HTTP, &networkingv1.HTTPIngressRuleValue{}).Paths {
				services = append(services, cmp.Or(path.Backend.Service, &networkingv1.IngressServiceBackend{}).Name)
			}
		}
	case *gatewayv1.HTTPRoute:
		for _, rule := range route.Spec.Rules {
			for _, backend := range rule.BackendRefs {
				services = append(services, string(backend.Name))
			}
		}
	}
	return services
}

// HasTimeouts reports whether a service's route applies its components' timeouts.
func HasTimeouts(cfg *config.Config, exposure Exposure) bool {
	return exposure == ByGateway && !cfg.Ingress.DisableHTTPRouteTimeout
}

// Ignored describes the settings that the service's kind of route cannot honour.
func Ignored(s *isvc.Service, cfg *config.Config, exposure Exposure) (notes []string) {
	if exposure != Private && cfg.Err(config.KeyIngress) != nil {
		// Its routes stay as they are, and which kind is meant cannot be told.
		return nil
	}
	for _, annotation := range []struct {
		key, route string
		needs      Exposure
	}{
		{isvc.IngressClassAnnotation, "Ingress", ByIngress}, {isvc.TLSSecretAnnotation, "Ingress", ByIngress}, {isvc.GatewayAnnotation, "HTTPRoute", ByGateway},
	} {
		if s.Annotations[annotation.key] != "" && exposure != annotation.needs {
			notes = append(notes, fmt.Sprintf("annotation %s applies to an %s, and this service has none", annotation.key, annotation.route))
		}
	}
	const needsGateway = "ingress.%s in the ConfigMap needs ingress.enableGatewayApi, so this service's Ingress has no %s"
	if exposure == ByIngress && cfg.Ingress.PathTemplate != "" {
		notes = append(notes, fmt.Sprintf(needsGateway, "pathTemplate", "such path"))
	}
	if exposure == ByIngress && len(cfg.Ingress.AdditionalIngressDomains) > 0 {
		notes = append(notes, fmt.Sprintf(needsGateway, "additionalIngressDomains", "host in those domains"))
	}
	for _, c := range s.Stable() {
		if c.TimeoutSeconds != nil && c.Requests == nil && !HasTimeouts(cfg, exposure) {
			notes = append(notes, fmt.Sprintf("%s needs an HTTPRoute with timeouts, and this service has none", c.Path.Child("timeout")))
		}
	}
	if len(s.Canaries()) > 0 && !SplitsTraffic(s, exposure) {
		notes = append(notes, "spec.canary's trafficPercent needs an HTTPRoute and no transformer, so the service's traffic is not split and the stable predictor keeps its size")
	}
	return notes
}
