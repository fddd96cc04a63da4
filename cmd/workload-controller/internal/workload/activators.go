package workload

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/quartet-serving/quartet/internal/autoscale"
	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
)

// activatorComponent keeps an activator's pods out of the model's selectors and diagnosis.
const activatorComponent = "llminferenceservice-activator"

func (l Live) activators() autoscale.Live { return autoscale.Live{Children: l.Children, Pods: l.Pods} }

// activatorName is the same for a Deployment and a LeaderWorkerSet, so that the activator outlasts a change between them.
func (s variant) activatorName(service string) string {
	return names.Child(service, s.scalerSuffix("activator"))
}

// scaleOnRequests takes a plan that is otherwise complete.
func (r renderer) scaleOnRequests() {
	var targets []autoscale.Target
	for _, w := range r.plan.workloads {
		if !w.rollout.Parked {
			targets = append(targets, r.requestsTarget(w))
		}
	}
	service := autoscale.Service{
		Live: r.activators(), Stored: r.Stored, Resource: "llminferenceservices", Budgeting: r.plan.Rollout.Budgeting, Now: r.Now,
		Image: r.Config.Environment.ActivatorImage, PullSecrets: r.Config.Environment.ActivatorPullSecrets,
	}
	r.plan.Requests = autoscale.Apply(service, r.plan.Children, targets...)
	r.plan.Rollout.Last = append(r.plan.Rollout.Last, r.plan.Requests.Budgets...)
	for _, note := range r.plan.Requests.Ignored {
		r.ignore("%s", note)
	}
	planned := r.plan.Requests.Children
	if len(r.plan.workloads) == 1 && r.oldPickerServes() {
		// While prefill sleeps, its activator is the pod of that role without which the old picker rejects every request.
		if kept := r.plan.Requests.Keep(service.Live, variant{prefill: true}.activatorName(r.Service.Name)); len(kept) > 0 {
			// A request that reaches it needs a workload to wake.
			planned = slices.Concat(planned, kept, r.workloadsOfSide(true))
		}
	}
	r.plan.Children = slices.Concat(planned, r.plan.Requests.Drain(service.Live, planned))
}

func (r renderer) requestsTarget(w planned) autoscale.Target {
	s := r.Service
	t := autoscale.Target{
		Name: w.activatorName(s.Name), Labels: llm.Labels(s.Name, activatorComponent),
		Workload: w.object.GetName(), Service: s.Child(llm.SuffixWorkloadService), Models: r.plan.Rollout.Offer.Models,
	}
	if scaling := w.Scaling; scaling != nil && scaling.Requests != nil {
		t.Settings = autoscale.FromSpec(scaling.MinReplicas, scaling.MaxReplicas, scaling.Requests)
	}
	if r.plan.scheme == schemeHTTPS {
		t.TLSSecret, t.ServerName = s.Child(llm.SuffixCertificates), t.Service+"."+s.Namespace+".svc"
	}
	pods := w.serving().Labels
	// Old pods serve until they are replaced, and may have another component. Prefill's activator must
	// match its own selector, since it has no other Service in which to see that it has become an endpoint.
	if !r.plan.Rollout.Replacing && !w.prefill {
		t.Own = ownkeys.Pick(w.rollout.Labels, []string{llm.LabelComponent, llm.LabelService})
	}
	member := labels.Set{llm.LabelName: cmp.Or(pods[llm.LabelName], s.Name), llm.LabelPartOf: llm.PartOf, llm.LabelServing: llm.Serving, llm.LabelRole: w.role}
	// Pods under another's name are in that service's pool.
	if r.PoolSelector != nil || w.prefill || member[llm.LabelName] != s.Name {
		t.Pool = labels.Merge(member, r.PoolSelector)
	}
	if w.prefill {
		// The picker rejects a request unless it finds a pod of each role, so prefill has an activator of its own.
		t.Service, t.Selector, t.Ports, t.Follows = "", member, []int32{llm.Port}, []string{variant{}.activatorName(s.Name)}
	}
	return t
}
