package children

import (
	"context"
	"reflect"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/internal/pinrecord"
)

// Under a webhook that changes a pod template on every write, even a new label on the workload would restart
// its pods. This file avoids that. Only a workload whose contestedAnnotation records such a webhook pays for it.

const replicasPath = "spec.replicas"

func (c contested) webhookChangesPods() bool {
	for path, entry := range c {
		if entry.By == byWebhook && pinrecord.InTemplate(path) {
			return true
		}
	}
	return false
}

// offset returns what to send so that the server stores want's pod templates: want, less the list items that
// a webhook will add again. If a dry run of that gives other templates, it returns want itself, and true.
func (b *batch) offset(ctx context.Context, want client.Object) (send client.Object, differs bool, err error) {
	changes, err := b.templateChanges(ctx, want, want)
	if err != nil || len(changes.differences) == 0 {
		return want, false, err
	}
	for _, d := range changes.differences {
		rest, ok := withoutAdded(d.want, d.live)
		if !ok {
			return want, true, nil
		}
		d.set(rest)
	}
	send = want.DeepCopyObject().(client.Object)
	if err := changes.into(send); err != nil {
		return nil, false, err
	}
	if changes, err = b.templateChanges(ctx, want, send); err != nil || len(changes.differences) > 0 {
		return want, true, err
	}
	return send, false, nil
}

// templateChanges compares want's pod templates with those that an update to send would store.
func (b *batch) templateChanges(ctx context.Context, want, send client.Object) (*comparison, error) {
	stored := send.DeepCopyObject().(client.Object)
	if err := b.client.Update(ctx, stored, client.DryRunAll); err != nil {
		return nil, err
	}
	changes, err := compareFields(want, stored, ownkeys.Record{})
	if err != nil {
		return nil, err
	}
	changes.differences = slices.DeleteFunc(changes.differences, func(d difference) bool { return !pinrecord.InTemplate(d.path) })
	return changes, nil
}

// withoutAdded takes a list, and the same with items added at one end. It returns the list without those
// items, and whether it had them at that end.
func withoutAdded(before, after any) ([]any, bool) {
	list, _ := before.([]any)
	longer, _ := after.([]any)
	added := len(longer) - len(list)
	if added <= 0 || added > len(list) {
		return nil, false
	}
	if kept := len(list) - added; reflect.DeepEqual(slices.Concat(list, list[kept:]), longer) {
		return list[:kept], true
	}
	return list[added:], reflect.DeepEqual(slices.Concat(list[:added], list), longer)
}

// rolledOut reports whether a workload has pods, and none of an older template. Otherwise a write restarts
// only pods that are new anyway, and the rollout may depend on it, as it does on a strategy that makes room.
func rolledOut(workload map[string]any) bool {
	all, _, _ := unstructured.NestedInt64(workload, "status", "replicas")
	updated, _, _ := unstructured.NestedInt64(workload, "status", "updatedReplicas")
	return all > 0 && updated >= all
}

// scaleOnly holds all of toWrite but the replicas. Those go through the scale subresource, which webhooks
// for the workload do not see.
func (b *batch) scaleOnly(ctx context.Context, live client.Object, want child, fields *comparison, wanted string, toWrite []string) error {
	held := slices.DeleteFunc(slices.Clone(toWrite), func(path string) bool { return path == replicasPath })
	if len(held) == len(toWrite) {
		b.history.wrote(live, wanted, nil, held)
		return nil
	}
	replicas, _, err := unstructured.NestedInt64(fields.wanted, "spec", "replicas")
	if err != nil {
		return err
	}
	scale := &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: live.GetNamespace(), Name: live.GetName(), ResourceVersion: live.GetResourceVersion()},
		Spec:       autoscalingv1.ScaleSpec{Replicas: int32(replicas)},
	}
	if err := b.client.SubResource("scale").Update(ctx, want.obj, client.WithSubResourceBody(scale)); err != nil {
		return err
	}
	b.history.wrote(live, wanted, []string{replicasPath}, held)
	stored := want.kind.object.DeepCopyObject().(client.Object)
	if err := b.live.Get(ctx, client.ObjectKeyFromObject(live), stored); err != nil {
		return err
	}
	b.wrote(child{want.kind, stored})
	return nil
}
