package autoscale

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/shared/children"
)

// The values of Orders.Blind.
const (
	noMetrics = "its InferencePool sends requests straight to the pods, and their /metrics lacks vLLM's series; " +
		"use vLLM, or remove spec.router.scheduler so that the activator can count the requests"
	notSelected = "its InferencePool selects pods by a label that the activator cannot have; set minReplicas to 1 or more"
)

// facts are all that a decision goes by.
type facts struct {
	State
	now      time.Time
	settings activation.Settings
	models   []string

	// The model's workload. Replacing says that the wanted template is not the live one.
	name, revision string
	model          health.Workload
	replicas       int32
	replacing      bool
	// deadline is when a model without a ready pod should have had one. It is zero if that is not known.
	deadline time.Time
	// followed is set while the workload that passes its requests to this one is starting.
	followed bool

	staysInPath bool
	// A pool sends requests to the model's pods whatever the Service selects. IsMember is whether the activator's live template has its labels.
	pooled, unselectable, isMember bool
}

type decision struct {
	activation.Orders
	replicas int32
	// up is whether the model can take requests without the activator.
	up bool
	// member is whether the activator's pods get the pool's labels.
	member       bool
	recheckAfter time.Duration
}

func decide(f facts) decision {
	before := f.Orders
	d := decision{Orders: activation.Orders{
		Settings: f.settings, Models: f.models, Workload: f.name, Revision: f.revision, Served: before.Served,
		Epoch: before.Epoch, Sleeps: before.Sleeps, Asleep: before.Asleep && !f.wakes(), Server: cmp.Or(f.server(), before.Server), Gone: f.gone(),
	}}
	if f.revision != before.Revision || d.Asleep != before.Asleep {
		d.Epoch++
	}
	current := func(r activation.Report) bool { return r.Epoch == d.Epoch }
	// A workload's status can count a pod that is already terminating, so the activator has to agree.
	d.up = !d.Asleep && f.model.HasReadyPod && !(f.working() && f.running.Any(func(r activation.Report) bool {
		return r.Server == "" || (before.InPath && !current(r))
	}))
	if f.model.HasReadyPod && !f.model.OldPods && !f.replacing && !before.Asleep {
		d.Served = f.revision
	}
	d.Blind = f.blind(d.Server)

	reliable := f.working() && !f.unreachable() && d.Blind == ""
	drowsy := reliable && f.settings.Min == 0 && d.up && d.Served == f.revision && !f.followed && !f.present().Busy() && f.everyReplica(current)
	// The only replica may go before its successor is ready.
	alone := d.Served != f.revision && d.Served != "" && f.replicas == 1 && !f.unselectable
	d.Direct = d.Server == activation.VLLM && f.settings.Limit == 0 && !f.settings.PerSecond && !f.staysInPath
	// A model that is up is better off without an activator that does not work.
	d.InPath = !d.up || (reliable && (drowsy || alone || !d.Direct))
	d.member = d.InPath && !f.unselectable

	joined := before.InPath && f.isMember && !f.activator.OldPods && f.everyReplica(func(r activation.Report) bool { return r.Joined })
	if drowsy && joined {
		d.Asleep, d.Sleeps = true, d.Sleeps+1
	}
	d.Joining = alone && f.replacing && f.model.HasReadyPod && reliable && f.activator.Problem == nil && !joined
	if !d.Asleep {
		d.replicas, d.recheckAfter = f.count(reliable)
	}
	if left := f.deadline.Sub(f.now); !f.deadline.IsZero() && !d.Asleep && !f.model.HasReadyPod {
		d.Overdue, d.recheckAfter = left <= 0, children.Soonest(d.recheckAfter, max(left, 0))
	}
	return d
}

// wakes reports whether a sleeping model must start. A report counts even if its pod has gone since.
func (f facts) wakes() bool {
	return f.Reports.Busy() || f.followed || f.replicas > 0 || f.revision != f.Orders.Revision || f.settings.Min > 0 || !f.activator.HasReadyPod
}

// server is what all replicas that have reached a pod agree on. Counting is the safe choice.
func (f facts) server() activation.Server {
	for _, server := range []activation.Server{activation.Other, activation.VLLM} {
		if f.running.Any(func(r activation.Report) bool { return r.Server == server }) {
			return server
		}
	}
	return ""
}

func (f facts) blind(server activation.Server) string {
	switch {
	case f.unselectable && f.settings.Min == 0:
		return notSelected
	case f.pooled && server == activation.Other:
		return noMetrics
	}
	return ""
}

// gone lists the reports whose pods no longer exist.
func (f facts) gone() []string {
	gone := slices.AppendSeq(slices.Clone(f.Abandoned), maps.Keys(f.Reports))
	slices.Sort(gone)
	return slices.DeleteFunc(gone, func(pod string) bool {
		return slices.Contains(f.replicaNames, pod) || slices.Contains(f.terminating, pod)
	})
}

// present adds the reports of the terminating replicas, which may still have requests.
func (f facts) present() activation.Reports {
	present := maps.Clone(f.running)
	for _, pod := range f.terminating {
		if report, ok := f.Reports[pod]; ok {
			present[pod] = report
		}
	}
	return present
}

// everyReplica reports whether the running replicas have reports that all pass a test. One that has not
// reported yet is not ready, and so has no requests.
func (f facts) everyReplica(test func(activation.Report) bool) bool {
	return len(f.running) > 0 && !f.running.Any(func(r activation.Report) bool { return !test(r) })
}

// count returns the replicas of a workload that is awake. It removes none on the report of an activator
// that is too new to have seen the recent load, and says when that ends.
func (f facts) count(reliable bool) (replicas int32, recheckAfter time.Duration) {
	needed, present := f.settings.Replicas(f.running.Load()), f.settings.Bound(f.replicas)
	young := f.newest.Add(f.settings.Window + f.settings.DownDelay).Sub(f.now)
	switch {
	case needed >= present:
		return needed, 0
	case !reliable:
		return present, 0
	case young > 0:
		return present, young
	}
	return needed, 0
}
