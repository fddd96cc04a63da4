package autoscale

import (
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/shared/children"
)

// Keep returns the live objects of an activator that has no target, but must stay for a while. It asks for
// polls, since the end of that changes no child.
func (r *Result) Keep(l Live, name string) []client.Object {
	objects := slices.DeleteFunc(children.All[client.Object](l.Children), func(obj client.Object) bool { return obj.GetLabels()[activation.Label] != name })
	if len(objects) > 0 {
		r.Active, r.Poll = true, true
	}
	return objects
}

// Drain takes a service's complete plan, and returns what must stay of the activators that it lacks: all but
// the Deployment, until the last pod has gone. Pods that are stopping still accept requests, and need their
// permissions and the list of the model's pods to forward them.
func (r *Result) Drain(l Live, planned []client.Object) (kept []client.Object) {
	for _, lease := range children.All[*coordinationv1.Lease](l.Children) {
		state := l.Of(lease.Name)
		isPlanned := slices.ContainsFunc(planned, func(obj client.Object) bool {
			_, isLease := obj.(*coordinationv1.Lease)
			return isLease && obj.GetName() == lease.Name
		})
		if isPlanned || len(state.replicaNames)+len(state.terminating) == 0 {
			continue
		}
		// A request must no longer wake the workload, and status must not wait for the activator.
		state.Orders.Leaving, state.Orders.Asleep, state.Orders.InPath, state.Orders.Joining = true, false, false, false
		ended := &coordinationv1.Lease{ObjectMeta: ownkeys.Metadata(lease, ownkeys.Record{Labels: []string{activation.Label}})}
		ended.Annotations[activation.OrdersKey] = activation.Encode(state.Orders)
		rest := slices.DeleteFunc(r.Keep(l, lease.Name), func(obj client.Object) bool { return obj == lease || obj == state.deployment })
		kept = append(append(kept, ended), rest...)
	}
	return kept
}
