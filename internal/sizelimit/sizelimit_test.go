package sizelimit_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/sizelimit"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/limits"
)

func entries[V any](count int) map[string]V {
	m := make(map[string]V, count)
	for i := range count {
		m[fmt.Sprint("k", i)] = *new(V)
	}
	return m
}

func TestOtherKindsPassAtTheLimitAndBecomeStubsPastIt(t *testing.T) {
	for name, build := range map[string]func(int) client.Object{
		"Secret":    func(n int) client.Object { return &corev1.Secret{Data: entries[[]byte](n)} },
		"ConfigMap": func(n int) client.Object { return &corev1.ConfigMap{Data: entries[string](n)} },
		"Pod":       func(n int) client.Object { return &corev1.Pod{Spec: corev1.PodSpec{Volumes: make([]corev1.Volume, n)}} },
		"Ingress": func(n int) client.Object {
			return &networkingv1.Ingress{Spec: networkingv1.IngressSpec{Rules: make([]networkingv1.IngressRule, n)}}
		},
		"HTTPRoute": func(n int) client.Object {
			return &gatewayv1.HTTPRoute{Spec: gatewayv1.HTTPRouteSpec{Rules: make([]gatewayv1.HTTPRouteRule, n)}}
		},
		"InferencePool": func(n int) client.Object {
			pool := &inferencev1.InferencePool{}
			pool.Labels = entries[string](n)
			return pool
		},
		"ScaledObject": func(n int) client.Object {
			scaler := fixture.ScaledObject.Named("", "")
			scaler.Object["spec"] = entries[any](n)
			return scaler
		},
	} {
		for count, fits := range map[int]bool{sizelimit.MaxValues: true, sizelimit.MaxValues + 1: false, 10 * sizelimit.MaxValues: false} {
			obj := build(count)
			obj.SetNamespace("team")
			obj.SetName("it")
			got := sizelimit.Apply(obj)
			switch err := sizelimit.Err(got); {
			case fits && (got != obj || err != nil):
				t.Errorf("%s of %d was not kept: %v", name, count, err)
			case !fits && (err == nil || !strings.Contains(err.Error(), name+" it") || sizelimit.Bytes(got) > 2000 || sizelimit.Apply(got) != got):
				t.Errorf("%s of %d: error %v, and %d bytes kept", name, count, err, sizelimit.Bytes(got))
			}
		}
	}
}

func TestTheLimitsOfOurOwnKinds(t *testing.T) {
	for name, c := range map[string]struct {
		limit          int
		message        string
		metadata, spec func(n int) map[string]any
	}{
		"values": {limit: 20_000, message: "spec has more than the limit of 20000", spec: entries[any]},
		"text":   {limit: 1 << 20, message: "limit of 1024 KiB", spec: func(n int) map[string]any { return map[string]any{"k": strings.Repeat("x", n-1)} }},
		"metadata": {limit: 20_000, message: "metadata has more than the limit of 20000", metadata: func(n int) map[string]any {
			return map[string]any{"namespace": "team", "finalizers": slices.Repeat([]any{"a/b"}, n-2)}
		}},
	} {
		limits.Check(t, name, c.limit, c.message, func(_ *testing.T, n int) error {
			obj := fixture.ServingRuntime.Named("team", "it")
			if c.spec != nil {
				obj.Object["spec"] = c.spec(n)
			} else {
				obj.Object["metadata"] = c.metadata(n)
			}
			spec, _ := sizelimit.Apply(obj).(*unstructured.Unstructured).Object["spec"].(map[string]any)
			return sizelimit.CheckSpec(spec)
		})
	}
}

func TestTheStubOfAServiceCanStillBeStoppedAndReleased(t *testing.T) {
	for name, grow := range map[string]func(*unstructured.Unstructured, map[string]any){
		"a long list": func(_ *unstructured.Unstructured, spec map[string]any) {
			spec["template"] = slices.Repeat([]any{"x"}, sizelimit.MaxValues)
		},
		"long text": func(_ *unstructured.Unstructured, spec map[string]any) {
			spec["template"] = strings.Repeat("x", sizelimit.MaxText)
		},
		"many labels": func(u *unstructured.Unstructured, _ map[string]any) {
			u.SetLabels(entries[string](sizelimit.MaxValues))
		},
	} {
		service := fixture.LLMService("team", "chat").BaseRefs("base").Stopped().Merge("{metadata: {finalizers: [a]}, status: {url: u}}").Obj()
		original := service.Object["spec"].(map[string]any)
		grow(service, original)
		stub := sizelimit.Apply(service).(*unstructured.Unstructured)
		spec := stub.Object["spec"].(map[string]any)
		if err := sizelimit.CheckSpec(spec); err == nil || !strings.Contains(err.Error(), "limit") || sizelimit.Bytes(stub) > 10_000 {
			t.Errorf("%s: error %v, and %d bytes kept", name, err, sizelimit.Bytes(stub))
		}
		if !names.Stopped(stub) || len(stub.GetFinalizers()) != 1 || stub.Object["status"] == nil || !reflect.DeepEqual(spec["baseRefs"], original["baseRefs"]) {
			t.Errorf("%s: the stub is %v", name, stub.Object)
		}
	}
}
