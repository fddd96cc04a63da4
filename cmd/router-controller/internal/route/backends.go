package route

import (
	"slices"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
)

// The kinds of backend.
const (
	KindService = "Service"
	KindPool    = "InferencePool"
)

// MaxBackends is Gateway API's limit for one rule.
const MaxBackends = 16

// Backend is a Service or an InferencePool in the route's namespace.
type Backend struct{ Group, Kind, Name string }

// Workload is the Service in front of a service's pods.
func Workload(service string) Backend {
	return Backend{Kind: KindService, Name: names.Child(service, llm.SuffixWorkloadService)}
}

// IsPool reports whether the backend is an InferencePool, of either version.
func (b Backend) IsPool() bool { return b.Kind == KindPool }

// Is compares two backends, taking both versions of a pool as one.
func (b Backend) Is(other Backend) bool { return b.Kind == other.Kind && b.Name == other.Name }

// Share is one member's part of a group's traffic.
type Share struct {
	Backend
	Weight int32
}

// backendOf returns the zero Backend for a reference into another namespace.
func backendOf(ref gatewayv1.HTTPBackendRef, namespace string) Backend {
	if ref.Namespace != nil && string(*ref.Namespace) != namespace {
		return Backend{}
	}
	return Backend{Group: string(ptr.Deref(ref.Group, "")), Kind: string(ptr.Deref(ref.Kind, KindService)), Name: string(ref.Name)}
}

// Backends lists what the routes send requests to in their own namespace, without repeats.
func Backends(routes ...*gatewayv1.HTTPRoute) []Backend {
	var backends []Backend
	for _, r := range routes {
		for _, rule := range r.Spec.Rules {
			for _, ref := range rule.BackendRefs {
				if b := backendOf(ref, r.Namespace); b.Name != "" && !slices.Contains(backends, b) {
					backends = append(backends, b)
				}
			}
		}
	}
	return backends
}

// MostPools returns the greatest number of InferencePools that one rule of a route names.
func MostPools(r *gatewayv1.HTTPRoute) (most int) {
	for _, rule := range r.Spec.Rules {
		pools := 0
		for _, ref := range rule.BackendRefs {
			if ptr.Deref(ref.Kind, "") == KindPool {
				pools++
			}
		}
		most = max(most, pools)
	}
	return most
}

func point(ref *gatewayv1.HTTPBackendRef, b Backend) {
	ref.Group, ref.Kind, ref.Name = ptr.To(gatewayv1.Group(b.Group)), ptr.To(gatewayv1.Kind(b.Kind)), gatewayv1.ObjectName(b.Name)
	// A gateway ignores the port beside a pool, so a rule may give any.
	if ref.Port == nil || !b.IsPool() {
		ref.Port = ptr.To[gatewayv1.PortNumber](llm.Port)
	}
}

// setBackends reports whether the rule is shared with a group.
func setBackends(rule *gatewayv1.HTTPRouteRule, in Input) (shared bool) {
	s := in.Service
	defaultPool := Backend{Kind: KindPool, Name: s.Child(llm.SuffixPool)}
	for i := range rule.BackendRefs {
		ref := &rule.BackendRefs[i]
		was, now := backendOf(*ref, s.Namespace), in.Backend
		if !was.Is(defaultPool) {
			continue
		}
		if now.IsPool() && s.PoolRef() != "" && was.Group != "" {
			// The version of a user's own pool is theirs to choose.
			now.Group = was.Group
		}
		point(ref, now)
	}
	return len(in.Shares) > 0 && !isPrivate(*rule, s) && share(rule, s.Namespace, []Backend{in.Backend, Workload(s.Name)}, in.Shares)
}

// Drop takes some backends out of a route.
func Drop(r *gatewayv1.HTTPRoute, gone []Backend) {
	for i := range r.Spec.Rules {
		rule := &r.Spec.Rules[i]
		rule.BackendRefs = slices.DeleteFunc(rule.BackendRefs, func(ref gatewayv1.HTTPBackendRef) bool {
			return slices.ContainsFunc(gone, backendOf(ref, r.Namespace).Is)
		})
	}
}
