package driver

import (
	"context"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/statusof"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/watch"
)

// KeptSpec remembers an LLMInferenceService's merged spec. Merging and expanding it is most of the cost
// of a reconcile, and few reconciles follow a change to it. A nil KeptSpec remembers nothing.
type KeptSpec struct {
	service serviceVersion
	config  *config.Config
	reads   map[read]string
	// annotations are the status's, which name the presets.
	annotations map[string]string

	resolved *llm.Service
}

// Resolve is llm.Resolve, but returns a copy of the last result while all that it read is unchanged.
func (k *KeptSpec) Resolve(ctx context.Context, reader watch.Reader, cfg *config.Config, stored *unstructured.Unstructured) (*llm.Service, error) {
	if k == nil {
		return llm.Resolve(ctx, reader, cfg, stored)
	}
	current := statusof.Stored[llmstatus.Status](stored)
	next := KeptSpec{service: versionOf(stored), config: cfg, annotations: maps.Clone(current.Annotations)}
	if !k.matches(ctx, reader, next) {
		reads := &recorder{Reader: reader}
		resolved, err := llm.Resolve(ctx, reads, cfg, stored)
		if err != nil || resolved.ReadsStatus {
			return resolved, err
		}
		k.resolved, k.reads = resolved, reads.versions
		k.resolved.Status = llmstatus.Status{}
	}
	k.service, k.config, k.annotations = next.service, next.config, next.annotations
	s := *k.resolved
	s.LLMInferenceService = v1alpha2.LLMInferenceService{TypeMeta: s.TypeMeta, ObjectMeta: *s.ObjectMeta.DeepCopy(), Spec: *s.Spec.DeepCopy(), Status: *current}
	s.ResourceVersion, s.Finalizers, s.OwnerReferences = stored.GetResourceVersion(), stored.GetFinalizers(), stored.GetOwnerReferences()
	return &s, nil
}

// Forget frees the memory of a spec that is not likely to be needed again.
func (k *KeptSpec) Forget() {
	if k != nil {
		*k = KeptSpec{}
	}
}

// matches repeats the reads, which also keeps the service subscribed to their changes.
func (k *KeptSpec) matches(ctx context.Context, reader watch.Reader, next KeptSpec) bool {
	if k.resolved == nil || len(next.service.changedSince(k.service)) > 0 || !reflect.DeepEqual(next.config, k.config) {
		return false
	}
	if !maps.Equal(next.annotations, k.annotations) && !maps.Equal(llm.PinnedNames(next.annotations), llm.PinnedNames(k.annotations)) {
		return false
	}
	again := &recorder{Reader: reader}
	for r := range k.reads {
		// An error is recorded as a version of its own.
		_ = again.Get(ctx, r.key, r.newObject(), client.UnsafeDisableDeepCopy)
	}
	return maps.Equal(again.versions, k.reads)
}
