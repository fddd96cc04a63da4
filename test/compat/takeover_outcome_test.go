//go:build compat

package compat

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/dryrun"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// addedKinds are the children that KServe does not make.
var addedKinds = []fixture.Kind{fixture.PodDisruptionBudget, fixture.ControllerRevision}

// A snapshot holds services and their children, by namespace and then by label.
type snapshot map[string]map[string]*unstructured.Unstructured

func (c kserveCluster) snapshot() snapshot {
	GinkgoHelper()
	all := snapshot{}
	for _, kind := range slices.Concat(childKinds, addedKinds, []fixture.Kind{fixture.LLMInferenceService, fixture.InferenceService}) {
		for _, obj := range c.List(kind, "") {
			namespace := obj.GetNamespace()
			if all[namespace] == nil {
				all[namespace] = map[string]*unstructured.Unstructured{}
			}
			all[namespace][label(&obj)] = &obj
		}
	}
	return all
}

// An heir is one service that is being taken over.
type heir struct {
	recording
	before map[string]*unstructured.Unstructured
	// histories holds every version of the service and of its workloads.
	histories map[string]*testenv.History
}

func (c kserveCluster) watch(recordings []recording) map[string]*heir {
	GinkgoHelper()
	heirs, before := map[string]*heir{}, c.snapshot()
	for _, r := range recordings {
		h := &heir{recording: r, before: before[r.name], histories: map[string]*testenv.History{label(r.service): c.Record(r.service)}}
		for _, child := range r.children {
			if podsOf(child) != nil {
				h.histories[label(child)] = c.Record(child)
			}
		}
		heirs[r.name] = h
	}
	return heirs
}

// settle plays the controllers of workloads and routes, who report only after Quartet has seen them lag.
func (c kserveCluster) settle(heirs map[string]*heir, processes ...*testenv.Process) snapshot {
	GinkgoHelper()
	var now snapshot
	reported := map[string]int64{}
	Eventually(func() (lagging []string) {
		testenv.AwaitIdle(processes...)
		now = c.snapshot()
		for namespace, h := range heirs {
			for name, obj := range now[namespace] {
				if id := string(obj.GetUID()); obj.GetGeneration() > max(reported[id], 1) {
					reported[id], lagging = obj.GetGeneration(), append(lagging, name)
					c.reportHealthy(obj.DeepCopy(), h.poolGroups())
				}
			}
		}
		return lagging
	}).WithTimeout(settleTimeout).Should(BeEmpty(), "these children keep changing")
	return now
}

// podsOf returns the part of a workload whose change replaces its pods, or nil for another kind.
func podsOf(obj *unstructured.Unstructured) any {
	spec, _ := obj.Object["spec"].(map[string]any)
	switch obj.GetKind() {
	case "Deployment":
		return spec["template"]
	case "LeaderWorkerSet":
		return []any{spec["leaderWorkerTemplate"], spec["networkConfig"]}
	}
	return nil
}

// backendsOf lists a route's backends as group/name, without repeats.
func backendsOf(obj *unstructured.Unstructured) []string {
	var backends []string
	if obj.GetKind() == "HTTPRoute" {
		for _, rule := range testenv.As[gatewayv1.HTTPRoute](obj).Spec.Rules {
			for _, backend := range rule.BackendRefs {
				backends = append(backends, fmt.Sprintf("%s/%s", *backend.Group, backend.Name))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(backends)))
}

// injected reports whether KServe's webhook added a container or a volume to a Deployment's pods.
func (r recording) injected(child *unstructured.Unstructured) bool {
	parts := func(pod corev1.PodSpec) int { return len(pod.InitContainers) + len(pod.Containers) + len(pod.Volumes) }
	return slices.ContainsFunc(r.pods, func(pod *unstructured.Unstructured) bool {
		return pod.GetName() == child.GetName() &&
			parts(testenv.As[corev1.Pod](pod).Spec) > parts(testenv.As[appsv1.Deployment](child).Spec.Template.Spec)
	})
}

func (h *heir) expectKept(after map[string]*unstructured.Unstructured) {
	GinkgoHelper()
	for _, version := range h.histories[label(h.service)].Versions() {
		Expect(testenv.Condition(version, "Ready").Status).To(Equal(metav1.ConditionTrue), "%s: %v", h.name, testenv.Conditions(version))
	}
	service := after[label(h.service)]
	Expect(testenv.Condition(service, "Ready").ObservedGeneration).To(Equal(service.GetGeneration()), "%s: Ready is still KServe's word", h.name)
	Expect(service.GetFinalizers()).To(Or(BeEmpty(), ConsistOf(names.Prefix+"router")), h.name)
	Expect(service.Object["spec"]).To(Equal(h.before[label(service)].Object["spec"]), h.name)

	for _, child := range h.children {
		name, was, now := h.name+" "+label(child), h.before[label(child)], after[label(child)]
		if now == nil {
			Expect(h.needs(was)).To(BeFalse(), "%s was deleted", name)
			continue
		}
		Expect(now.GetUID()).To(Equal(was.GetUID()), "%s was made anew", name)
		Expect(encode(now.Object["data"])).To(Equal(encode(was.Object["data"])), name)
		Expect(backendsOf(now)).To(Equal(backendsOf(was)), name)
		if history := h.histories[label(child)]; history != nil {
			h.expectWorkloadKept(name, history.Versions())
		} else {
			h.expectSamePodsSelected(name, was, now)
		}
	}
}

func (h *heir) expectWorkloadKept(name string, versions []*unstructured.Unstructured) {
	GinkgoHelper()
	var templates, rest []string
	for _, version := range versions {
		spec := version.Object["spec"].(map[string]any)
		templates, rest = append(templates, encode(podsOf(version))), append(rest, encode([]any{spec["selector"], spec["replicas"]}))
	}
	changes := 0
	if h.injected(versions[0]) {
		changes = 1
	}
	Expect(slices.Compact(templates)).To(HaveLen(1+changes), "%s: pod templates", name)
	Expect(slices.Compact(rest)).To(HaveLen(1), "%s: selector and replicas", name)
}

// expectSamePodsSelected allows the one intended change: the workload Service leaves out prefill pods.
func (h *heir) expectSamePodsSelected(name string, was, now *unstructured.Unstructured) {
	GinkgoHelper()
	want, _, _ := unstructured.NestedMap(was.Object, "spec", "selector")
	got, _, _ := unstructured.NestedMap(now.Object, "spec", "selector")
	if _, split := h.service.Object["spec"].(map[string]any)["prefill"]; split && strings.HasSuffix(name, "-workload-svc") {
		want["llm-d.ai/role"] = "decode"
		Expect(slices.ContainsFunc(h.children, func(child *unstructured.Unstructured) bool {
			return strings.Contains(encode(podsOf(child)), `"llm-d.ai/role":"decode"`)
		})).To(BeTrue(), "%s selects no pod", name)
	}
	Expect(got).To(Equal(want), "%s: selector", name)
}

// needs is false only for an account that no template names, and for the rights of such an account.
func (h *heir) needs(obj *unstructured.Unstructured) bool {
	return slices.ContainsFunc(h.children, func(other *unstructured.Unstructured) bool {
		switch obj.GetKind() {
		case "ServiceAccount":
			return strings.Contains(encode(podsOf(other)), fmt.Sprintf(`"serviceAccountName":%q`, obj.GetName()))
		case "RoleBinding":
			return h.needs(fixture.ServiceAccount.Named("", testenv.As[rbacv1.RoleBinding](obj).Subjects[0].Name))
		case "Role":
			return other.GetKind() == "RoleBinding" && testenv.As[rbacv1.RoleBinding](other).RoleRef.Name == obj.GetName() && h.needs(other)
		}
		return true
	})
}

// happened says what became of each object, in plan's words, from the stored objects alone.
func (h *heir) happened(after map[string]*unstructured.Unstructured) []string {
	content := func(obj *unstructured.Unstructured, withRecords bool) string {
		annotations := map[string]string{}
		maps.Copy(annotations, obj.GetAnnotations())
		maps.DeleteFunc(annotations, func(key, _ string) bool { return !withRecords && strings.HasPrefix(key, names.Prefix) })
		rest := maps.Clone(obj.Object)
		delete(rest, "metadata")
		delete(rest, "status")
		return encode([]any{rest, obj.GetLabels(), annotations, obj.GetFinalizers()})
	}
	var changes []string
	for _, name := range keysOf(h.before, after) {
		switch was, now := h.before[name], after[name]; {
		case was == nil:
			changes = append(changes, dryrun.Create+" "+name)
		case now == nil:
			changes = append(changes, dryrun.Delete+" "+name)
		case encode(podsOf(was)) != encode(podsOf(now)):
			changes = append(changes, dryrun.Restart+" "+name)
		case content(was, false) != content(now, false):
			changes = append(changes, dryrun.Update+" "+name)
		case content(was, true) != content(now, true):
			changes = append(changes, dryrun.Record+" "+name)
		}
	}
	return changes
}

// foretold gathers what the components' plans say of one namespace.
func foretold(reports []dryrun.Report, namespace string) (changes, held []string) {
	GinkgoHelper()
	for _, report := range reports {
		for _, service := range report.Services {
			if service.Namespace != namespace {
				continue
			}
			Expect(service.Blockers).To(BeEmpty())
			for _, c := range service.Changes {
				changes = append(changes, c.Action+" "+label(fixture.Kind{APIVersion: c.APIVersion, Name: c.Kind}.Named("", c.Name)))
			}
			if service.Held != "" {
				held = append(held, service.Held)
			}
		}
	}
	// Either of two components may be the one that releases KServe's finalizer.
	return slices.Compact(slices.Sorted(slices.Values(changes))), held
}
