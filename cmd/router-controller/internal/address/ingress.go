package address

import (
	"cmp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/llm"
)

// An entrance is a host, which may be empty, and a path of an Ingress.
type entrance struct {
	host, path string
	backend    networkingv1.IngressBackend
}

// OfIngress returns the addresses of an Ingress. If some of its paths lead to the workload Service,
// the others are taken to be someone else's.
func (f Finder) OfIngress(ingress *networkingv1.Ingress) []v1alpha2.SourcedAddress {
	all := entrances(ingress)
	ours := slices.DeleteFunc(slices.Clone(all), func(e entrance) bool {
		return ingress.Namespace != f.Service.Namespace || e.backend.Service == nil || e.backend.Service.Name != f.Service.Child(llm.SuffixWorkloadService)
	})
	if len(ours) > 0 {
		all = ours
	}
	origin := &v1alpha2.ObjectReference{Group: networkingv1.GroupName, Kind: "Ingress", Namespace: ingress.Namespace, Name: ingress.Name}
	models := f.models(false)
	var addresses []v1alpha2.SourcedAddress
	for _, e := range all {
		for _, host := range f.ingressHosts(ingress, e.host) {
			if len(addresses) == MaxFound {
				return addresses
			}
			scheme, port := "http", int32(80)
			if secured(ingress, e.host) {
				scheme, port = "https", 443
			}
			addresses = append(addresses, v1alpha2.SourcedAddress{
				Addressable: api.Addressable{Name: f.reach("ingress", host), URL: join(scheme, host, port, e.path)},
				Origin:      origin,
				Models:      models,
			})
		}
	}
	return addresses
}

func entrances(ingress *networkingv1.Ingress) []entrance {
	var all []entrance
	fallback := ingress.Spec.DefaultBackend
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP != nil {
			for _, path := range rule.HTTP.Paths {
				all = append(all, entrance{rule.Host, literalPath(path.Path), path.Backend})
			}
		} else if fallback != nil {
			all = append(all, entrance{rule.Host, "/", *fallback})
		}
	}
	if fallback != nil {
		all = append(all, entrance{"", "/", *fallback})
	}
	return all
}

// literalPath stops where a pattern starts, as in ingress-nginx's /llm(/|$)(.*) or a load balancer's /llm/*.
func literalPath(text string) string {
	if i := strings.IndexAny(text, `*?([{|$\`); i >= 0 {
		text = strings.TrimRight(text[:i], "/.")
	}
	return cmp.Or(text, "/")
}

func secured(ingress *networkingv1.Ingress, host string) bool {
	return slices.ContainsFunc(ingress.Spec.TLS, func(tls networkingv1.IngressTLS) bool {
		return len(tls.Hosts) == 0 || slices.ContainsFunc(tls.Hosts, func(name string) bool { return host != "" && intersect(host, name) == host })
	})
}

func (f Finder) ingressHosts(ingress *networkingv1.Ingress, host string) []string {
	if host != "" {
		return []string{f.concrete(host)}
	}
	var hosts []string
	for _, balancer := range ingress.Status.LoadBalancer.Ingress {
		if address := cmp.Or(balancer.Hostname, balancer.IP); address != "" {
			hosts = append(hosts, address)
		}
	}
	return hosts
}
