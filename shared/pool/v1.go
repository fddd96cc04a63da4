package pool

import (
	"cmp"
	"maps"

	"k8s.io/utils/ptr"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
)

// Kind is the kind of both versions.
const Kind = "InferencePool"

// V1Pools are wholly router-controller's but for their metadata. V1 leaves the server nothing to default.
var V1Pools = children.Define(&inferencev1.InferencePool{}, children.Rules[*inferencev1.InferencePool]{Optional: true})

// V1 renders the pool of a service that manages its scheduler. Its EndpointPickerRef is never nil, and
// names the scheduler's Service.
func V1(s *llm.Service) *inferencev1.InferencePool {
	given := ptr.Deref(ptr.Deref(s.Scheduler().Pool, v1alpha2.InferencePoolSpec{}).Spec, v1alpha2.PoolSpec{})
	picker := ptr.Deref(given.EndpointPickerRef, v1alpha2.EndpointPickerRef{})
	picker.Name = cmp.Or(picker.Name, s.Child(llm.SuffixPickerService))
	picker.FailureMode = cmp.Or(picker.FailureMode, string(inferencev1.EndpointPickerFailOpen))
	given.EndpointPickerRef = &picker

	spec := given.ToV1()
	spec.AppProtocol = cmp.Or(spec.AppProtocol, inferencev1.AppProtocolHTTP)
	selector := map[inferencev1.LabelKey]inferencev1.LabelValue{llm.LabelServing: llm.Serving}
	for key, value := range llm.BaseLabels(s.Name) {
		selector[inferencev1.LabelKey(key)] = inferencev1.LabelValue(value)
	}
	maps.Copy(selector, spec.Selector.MatchLabels)
	spec.Selector.MatchLabels = selector
	return &inferencev1.InferencePool{ObjectMeta: llm.ChildMeta(s, llm.SuffixPool, llm.ComponentScheduler), Spec: spec}
}
