package workload

import (
	"cmp"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/workload-controller/internal/certs"
	"github.com/quartet-serving/quartet/internal/autoscale"
	"github.com/quartet-serving/quartet/internal/modelcache"
	"github.com/quartet-serving/quartet/internal/podneeds"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
)

// Kinds are the kinds of this controller's children.
var Kinds = append([]children.Kind{
	children.Deployments, leaderWorkerSets, children.Services, secrets,
	children.ServiceAccounts, children.Roles, children.RoleBindings, claimTemplates, children.HPAs, children.ScaledObjects,
	autoscale.Leases,
}, rolling.Kinds...)

// Plan is what a service should have.
type Plan struct {
	// Children are in the order of writing: each after those that its pods need.
	Children []client.Object
	// Rollout has the children that come before and after those.
	Rollout *rolling.Plan
	Cache   modelcache.Plan
	// Secret is one of Children. It is empty until certs.Fill has met Certificate.
	Secret      *corev1.Secret
	Certificate certs.Request
	// CABundle is the namespace's copy of the operator's bundle, if the pods mount it.
	CABundle *corev1.ConfigMap
	// Ignored says, sentence by sentence, which of the service's fields have no effect.
	Ignored              []string
	OverridesInitializer bool
	// Requests is what scaling on requests has added.
	Requests autoscale.Result

	scheme    string
	workloads []planned
	// oldPods is whether pods of other templates than the wanted ones may be running.
	oldPods bool
}

// planned is one side, rendered.
type planned struct {
	side
	object client.Object
	pin.Outcome
	rollout rolling.Result
	// scaler is nil if the side has none, or if scalerErr says why it cannot.
	scaler    client.Object
	scalerErr error
	// blocked is why the templates could not be rendered, so that the pinned ones stay.
	blocked error
}

// held reports whether the templates that will run may differ from those that the spec gives.
func (p planned) held() bool { return len(p.Pending) > 0 || p.blocked != nil || p.rollout.Held }

// serving is the template, after pinning, of the pods that take requests.
func (p planned) serving() *corev1.PodTemplateSpec {
	return cmp.Or(p.Templates[""], p.Templates[rolling.LeaderRole], p.Templates[rolling.WorkerRole], &corev1.PodTemplateSpec{})
}

// renderer holds what the parts of one Render share.
type renderer struct {
	*Observed
	plan *Plan
}

// Render returns the plan, or the problem that prevents one. A stopped service's plan is empty.
func Render(seen *Observed) (*Plan, error) {
	if seen.Stopped {
		return &Plan{}, nil
	}
	if err := cmp.Or(seen.Unresolved, seen.Unmet); err != nil {
		return nil, err
	}
	r := renderer{Observed: seen, plan: &Plan{}}
	claim, err := r.claimTemplate()
	if err != nil {
		return nil, err
	}
	r.noteUnusedModelFields()
	r.noteUnreadKeys()
	if err := r.addWorkloads(claim); err != nil {
		return nil, err
	}
	r.roll()

	// From here on all follows the templates that will run, which may be pinned ones.
	plan := r.plan
	plan.scheme = plan.Rollout.Offer.Scheme
	plan.Secret, plan.Certificate = r.secret(), r.certificate()
	plan.Children = []client.Object{plan.Secret}
	// A Service in use changes only once its pods' workload has: were that rejected, a new selector or
	// scheme would cut off the pods that still run.
	inUse := r.liveService() != nil
	if !inUse {
		plan.Children = append(plan.Children, r.service())
	}
	if claim != nil {
		plan.Children = append(plan.Children, claim)
	}
	for _, w := range plan.workloads {
		plan.Children = append(append(plan.Children, r.serviceAccounts(w)...), w.rollout.Object)
		if inUse && !w.prefill {
			plan.Children = append(plan.Children, r.service())
		}
	}
	for _, w := range plan.workloads {
		plan.Children = append(plan.Children, r.scalersOf(w)...)
	}
	r.scaleOnRequests()
	return plan, nil
}

func (r renderer) addWorkloads(claim client.Object) error {
	if r.holdsShape() {
		return r.keepShape()
	}
	if err := r.addSides(claim, false); err != nil || !r.splitsScheme() {
		return err
	}
	r.plan.workloads = nil
	return r.addSides(claim, true)
}

func (r renderer) addSides(claim client.Object, release bool) error {
	for _, s := range sidesOf(r.Service) {
		w, err := r.workload(s, claim, release)
		if err != nil {
			return &sideError{s.variant, err}
		}
		r.add(w)
	}
	return nil
}

func (r renderer) add(w planned) {
	w.scaler, w.scalerErr = r.scaler(w.side, w.object)
	r.plan.workloads = append(r.plan.workloads, w)
}

func (r renderer) pinned(s side, templates pin.Templates, in pin.Inputs) (planned, error) {
	if s.multiNode {
		return r.leaderWorkerSet(s, templates, in)
	}
	return r.deployment(s, templates[""].DeepCopy(), in), nil
}

// workload renders a side. A problem with its pods' inputs holds back only a live workload's template, so
// that it still scales and keeps its Service.
func (r renderer) workload(s side, claim client.Object, release bool) (w planned, err error) {
	var templates pin.Templates
	in, blocked := r.inputs(s), r.BadInputs[s.variant]
	in.Release = release
	if !podneeds.Blocks(blocked, r.livePods(s.variant)...) {
		templates, blocked = r.templates(s, claim, in.Parts)
	}
	if in.Blocked = blocked != nil; in.Blocked {
		if templates = r.liveTemplates(s.variant); templates == nil {
			return w, blocked
		}
	}
	w, err = r.pinned(s, templates, in)
	w.blocked = blocked
	// The tenant's own mistake holds back the whole edit that it came with, and a new selector needs a new template.
	if in.Blocked && ((w.Waiting && problem.From(blocked).Reason == problem.InvalidSpec) || r.replaces(w)) {
		return w, blocked
	}
	return w, err
}

// ignore notes a field without effect, once.
func (r renderer) ignore(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.plan.Ignored, note) {
		r.plan.Ignored = append(r.plan.Ignored, note)
	}
}

// Supersedes reports whether a live child is a scaler that the plan has replaced or dropped.
func (p *Plan) Supersedes(live client.Object) bool {
	switch live.(type) {
	case *autoscalingv2.HorizontalPodAutoscaler, *unstructured.Unstructured:
		hasScaler := slices.ContainsFunc(p.workloads, func(w planned) bool { return w.scaler != nil })
		return hasScaler && !slices.ContainsFunc(p.Children, func(want client.Object) bool { return want.GetName() == live.GetName() })
	}
	return false
}

// ScalerErr is the first reason why a side that asks for a scaler has none.
func (p *Plan) ScalerErr() error {
	for _, w := range p.workloads {
		if w.scalerErr != nil {
			return w.scalerErr
		}
	}
	return nil
}
