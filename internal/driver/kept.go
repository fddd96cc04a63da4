package driver

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quartet-serving/quartet/shared/pin"
)

// kept is what the driver remembers of a service between reconciles. Losing it costs CPU, and starts its waits again.
type kept[D any] struct {
	spec                     KeptSpec
	poll, endpoints, leaving timedState
	failures                 failures
	gateway                  gatewayLag

	// inputs are those of the last render.
	inputs inputs
	// reusable is set if the children matched that render. Expires is zero unless it asked for a recheck.
	reusable bool
	detail   D
	shared   *corev1.ConfigMap
	expires  time.Time
}

func (k *kept[D]) keep(in inputs, plan Plan[D], converged bool, now time.Time) {
	var none D
	k.inputs, k.reusable, k.detail, k.shared, k.expires = in, converged && plan.Reusable, none, nil, time.Time{}
	if k.reusable {
		k.detail, k.shared = plan.Detail, plan.Shared
	}
	if plan.RecheckAfter > 0 {
		k.expires = now.Add(plan.RecheckAfter)
	}
}

func (k *kept[D]) reuse(changed []string, now time.Time) (Plan[D], bool) {
	plan := Plan[D]{Detail: k.detail, Shared: k.shared}
	if !k.expires.IsZero() {
		plan.RecheckAfter = k.expires.Sub(now)
	}
	return plan, k.reusable && len(changed) == 0 && (k.expires.IsZero() || plan.RecheckAfter > 0)
}

// inputs are everything that a render read.
type inputs struct {
	service  serviceVersion
	reads    map[read]string
	children []client.Object
	// other is the result of Steps.RenderReads.
	other any
}

// changedSince names the inputs that differ.
func (in inputs) changedSince(old inputs) []string {
	changed := in.service.changedSince(old.service)
	for r, version := range in.reads {
		if was, ok := old.reads[r]; !ok || was != version {
			changed = append(changed, r.String())
		}
	}
	for r := range old.reads {
		if _, ok := in.reads[r]; !ok {
			changed = append(changed, r.String())
		}
	}
	edited := func(child client.Object) bool { return !sameButForStatus(Find(old.children, child), child) }
	if len(in.children) != len(old.children) || slices.ContainsFunc(in.children, edited) {
		changed = append(changed, "children")
	}
	if !reflect.DeepEqual(in.other, old.other) {
		changed = append(changed, "status or pods")
	}
	slices.Sort(changed)
	return changed
}

// serviceVersion identifies a service's spec and metadata. A status write does not change it.
type serviceVersion struct {
	uid                 types.UID
	generation          int64
	labels, annotations map[string]string
}

func versionOf(service client.Object) serviceVersion {
	return serviceVersion{service.GetUID(), service.GetGeneration(), service.GetLabels(), service.GetAnnotations()}
}

func (v serviceVersion) changedSince(old serviceVersion) (changed []string) {
	if v.uid != old.uid || v.generation != old.generation {
		changed = append(changed, "spec")
	}
	if !maps.Equal(v.labels, old.labels) {
		changed = append(changed, "labels")
	}
	if !maps.Equal(v.annotations, old.annotations) {
		changed = append(changed, "annotations")
	}
	return changed
}

// sameButForStatus compares two versions of a child. Old may be nil.
func sameButForStatus(old, child client.Object) bool {
	switch {
	case old == nil:
		return false
	case old.GetResourceVersion() == child.GetResourceVersion():
		return true
	case len(versionOf(child).changedSince(versionOf(old))) > 0, !old.GetDeletionTimestamp().Equal(child.GetDeletionTimestamp()):
		return false
	case child.GetGeneration() > 0:
		return true
	}
	// Services and HorizontalPodAutoscalers have no generation.
	was, is := field(old, "Spec"), field(child, "Spec")
	return is != nil && reflect.DeepEqual(was, is)
}

// field returns a pointer to a typed object's field, or nil if there is no such field.
func field(obj client.Object, name string) any {
	if value := reflect.ValueOf(obj).Elem().FieldByName(name); value.IsValid() {
		return value.Addr().Interface()
	}
	return nil
}

// logNewHashes names the inputs behind a change to the hashes that decide whether a workload restarts.
func logNewHashes(ctx context.Context, changes []change, changedInputs []string) {
	for _, c := range changes {
		if c.verb != updated {
			continue
		}
		if from, to := c.before.GetAnnotations()[pin.RecordAnnotation], c.child.GetAnnotations()[pin.RecordAnnotation]; from != to {
			log.FromContext(ctx).V(1).Info("A workload's hashes changed", "workload", c.child.GetName(), "from", from, "to", to, "changedInputs", changedInputs)
		}
	}
}
