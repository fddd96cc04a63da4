// Package workload decides what runs a service's model, and what its status says about that.
//
// Observe reads; Render and Report are pure functions of what it saw.
package workload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
)

// A variant is one of the four workloads that a service can have.
type variant struct {
	prefill, multiNode bool
	// suffix names the workload and its generated ServiceAccount.
	suffix    string
	condition string
	// component labels the workload and its pods, but for the leaders of a group.
	component, leaderComponent string
}

var variants = []variant{
	{suffix: "-kserve", condition: llmstatus.MainWorkloadReady, component: llm.ComponentWorkload},
	{
		multiNode: true, suffix: "-kserve-mn", condition: llmstatus.WorkerWorkloadReady,
		component: llm.ComponentWorkload + "-worker", leaderComponent: llm.ComponentWorkload + "-leader",
	},
	{prefill: true, suffix: "-kserve-prefill", condition: llmstatus.PrefillWorkloadReady, component: llm.ComponentWorkload + "-prefill"},
	{
		prefill: true, multiNode: true, suffix: "-kserve-mn-prefill", condition: llmstatus.PrefillWorkerWorkloadReady,
		component: llm.ComponentWorkload + "-worker-prefill", leaderComponent: llm.ComponentWorkload + "-leader-prefill",
	},
}

// Pods selects the pods whose errors are reported or whose addresses are certified.
var Pods = func() labels.Selector {
	notScheduler, err := labels.NewRequirement(llm.LabelComponent, selection.NotEquals, []string{llm.ComponentScheduler})
	if err != nil {
		panic(err)
	}
	return labels.SelectorFromSet(labels.Set{llm.LabelPartOf: llm.PartOf}).Add(*notScheduler)
}()

// Values of llm.LabelRole.
const (
	roleBoth    = "both"
	roleDecode  = "decode"
	rolePrefill = "prefill"
)

// A side is the part of a spec that fills one variant: the top level, or prefill.
type side struct {
	variant
	*v1alpha2.WorkloadSpec
	role string
}

func sidesOf(s *llm.Service) []side {
	// A pointer into the service would keep all of it in memory, for as long as the driver keeps the plan.
	main := new(s.Spec.WorkloadSpec)
	if s.Spec.Prefill == nil {
		return []side{newSide(main, roleBoth)}
	}
	return []side{newSide(main, roleDecode), newSide(s.Spec.Prefill, rolePrefill)}
}

func newSide(spec *v1alpha2.WorkloadSpec, role string) side {
	s := side{WorkloadSpec: spec, role: role}
	for _, candidate := range variants {
		if candidate.prefill == (role == rolePrefill) && candidate.multiNode == (spec.Worker != nil) {
			s.variant = candidate
		}
	}
	return s
}

// field is the path of one of the side's fields below spec.
func (s variant) field(name string) string {
	if s.prefill {
		return "prefill." + name
	}
	return name
}

func (s variant) scalingCondition() string {
	if s.prefill {
		return llmstatus.PrefillScalingReady
	}
	return llmstatus.ScalingReady
}

// pods lists the side's pod specs, the leader's first.
func (s side) pods() []*corev1.PodSpec {
	return slices.DeleteFunc([]*corev1.PodSpec{s.Template, s.Worker}, func(pod *corev1.PodSpec) bool { return pod == nil })
}

// ownServiceAccount is the ServiceAccount that the user named, if any. A group's pods share the leader's.
func (s side) ownServiceAccount() string {
	for _, pod := range s.pods() {
		if name := cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount); name != "" {
			return name
		}
	}
	return ""
}

// A sideError is an error that belongs in one variant's condition.
type sideError struct {
	variant variant
	err     error
}

func (e *sideError) Error() string { return e.err.Error() }
func (e *sideError) Unwrap() error { return e.err }
