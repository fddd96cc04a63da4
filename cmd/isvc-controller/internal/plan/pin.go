package plan

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/internal/podneeds"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/storage"
)

// pin replaces the rendered templates by the pinned ones, unless their tenant has asked for new pods.
func (r *renderer) pin(part Part, w *pods.Workloads) *pinned {
	in := r.inputs(part, w)
	live := r.Deployment(w.Main.Name)
	if w.Worker != nil && live != nil {
		// Neither a new head nor a new worker can join the old cluster, so both restart, in a new generation.
		running := live.Spec.Template.Labels[isvc.GenerationLabel]
		if _, err := strconv.ParseUint(running, 10, 63); err != nil {
			// A single node that a rollback has restored stays.
			record, _ := pinrecord.Load(live.Annotations)
			in.Release = !record.RolledBack
		} else if in.Release = r.wouldRestart(w, in, running); in.Release {
			w.SetGeneration(r.nextGeneration(w))
		} else {
			w.SetGeneration(running)
		}
	}
	p := &pinned{Part: part, Workloads: w, meta: *w.Main.ObjectMeta.DeepCopy()}
	p.outcomes = r.resolve(w, in)
	for _, d := range w.All() {
		if live := r.Deployment(d.Name); live != nil && r.inputsOf(d.Name, w, in).Release && pin.Inherited(live) {
			r.Completed = append(r.Completed, d.Name)
		}
	}
	if w.Worker != nil {
		w.SizeWorkers()
	}
	return p
}

// record notes what became of a component's templates, once its rollout has had its say.
func (r *renderer) record(p *pinned) {
	held, name := p.blocked, p.Main.Name
	for name, outcome := range p.outcomes {
		r.Pending[name], r.Served[name] = outcome.Pending, outcome.Proven
		r.Missing = append(r.Missing, outcome.Missing...)
		held = held || len(outcome.Pending) > 0 || r.Steps[name].Held
	}
	if live := r.Deployment(name); held && live != nil && live.Annotations[runtimes.ChoiceAnnotation] != "" {
		// The pods still run the runtime as it was.
		p.Main.Annotations[runtimes.ChoiceAnnotation] = live.Annotations[runtimes.ChoiceAnnotation]
	} else if p.Choice != nil && !p.blocked {
		p.Main.Annotations[runtimes.ChoiceAnnotation] = p.Choice.Encode()
	}
	if p.Choice == nil || p.blocked {
		return
	}
	if p.Choice.Missing {
		r.Missing = append(r.Missing, p.Choice.Runtime.String())
	}
	if p.Choice.Held != "" {
		r.Pending[name] = append([]string{p.Choice.Held}, changesOnNext(p.Part, p.Workloads, r.Pending[name])...)
	}
}

// changesOnNext lists what a release would change if it moves the pods to another runtime, and otherwise returns pending.
func changesOnNext(part Part, current *pods.Workloads, pending []string) []string {
	if part.Runtime = part.Choice.Next; part.Runtime == nil {
		return pending
	}
	next, err := pods.Render(part.Input)
	if err != nil {
		// The release reports it.
		return pending
	}
	pin.DefaultTemplate(&next.Main.Spec.Template)
	return pin.Changes(pin.DeploymentTemplates(current.Main), pin.DeploymentTemplates(next.Main))
}

// resolve pins a component's Deployments in place, and returns the outcomes by name.
func (r *renderer) resolve(w *pods.Workloads, in pin.Inputs) map[string]*pin.Outcome {
	head := pin.Deployment(w.Main, r.Deployment(w.Main.Name), r.inputsOf(w.Main.Name, w, in))
	outcomes := map[string]*pin.Outcome{w.Main.Name: &head}
	if w.Worker == nil {
		return outcomes
	}
	live := r.Deployment(w.Worker.Name)
	if live != nil && head.Proven != "" {
		// A head that has been ready shows that its workers work, also when it needs none. Without
		// this, they would take a change at once, and the head would have to restart with them.
		live = live.DeepCopy()
		live.Status = appsv1.DeploymentStatus{ReadyReplicas: 1}
	}
	outcomes[w.Worker.Name] = new(pin.Deployment(w.Worker, live, r.inputsOf(w.Worker.Name, w, in)))
	return outcomes
}

// inputs holds what makes a component roll.
func (r *renderer) inputs(part Part, w *pods.Workloads) pin.Inputs {
	c := part.Component
	own := func(tools *corev1.PodTemplateSpec) []any {
		// Once the predictor's host has changed, holding that back would break every request.
		return append(r.Service.TenantInputs(c, tools), part.PredictorHost)
	}
	parts := &podinputs.Parts{Own: pin.HashInputs(own(&corev1.PodTemplateSpec{})...), Sources: map[string]podinputs.Source{}}
	// A runtime that is used as the pods got it counts as there.
	parts.Gone = func(runtime string) bool { return !r.catalog.Has(runtime) && runtime != parts.Sources["runtime"].Name }
	var ofRuntime []any
	var runtime map[string]any
	if part.Choice != nil {
		ofRuntime, runtime, parts.Sources["runtime"] = []any{part.Choice.TenantInputs()}, part.Runtime.Content, part.Runtime.Source()
	}
	podneeds.RecordStorageContainer(parts, w.StorageContainer, func(name string) bool {
		request := part.Storage.Request
		return !request.NeedsDownload(&c.Pod) || slices.ContainsFunc(request.Containers, func(c storage.Container) bool { return c.Name == name })
	})
	if live := r.Deployment(c.Name); live != nil {
		// The first release hashed the keys of tools too, and one chart may both change those and upgrade Quartet.
		parts.Alias = func() string { return pin.HashInputs(append(own(&live.Spec.Template), ofRuntime...)...) }
	}
	return pin.Inputs{
		Hash: pin.HashInputs(append(own(nil), ofRuntime...)...), Parts: parts, Metadata: r.Service.MetadataInputs(c, runtime), Rollout: r.rollout(),
	}
}

// inputsOf completes a component's inputs for one of its Deployments. One that is inherited must
// roll if KServe's webhook completed its pods, or its next pod would have no model.
func (r *renderer) inputsOf(name string, w *pods.Workloads, in pin.Inputs) pin.Inputs {
	live := r.Deployment(name)
	in.Proven = r.Previous.Annotations[health.ComponentServed.Key(name)]
	in.Release = in.Release || (live != nil && pin.Inherited(live) && w.Completed)
	return in
}

// wouldRestart reports whether one of a multi-node predictor's Deployments would restart even if it
// stayed in the generation that it runs. It changes nothing.
func (r *renderer) wouldRestart(w *pods.Workloads, in pin.Inputs, running string) bool {
	trial := &pods.Workloads{Main: w.Main.DeepCopy(), Worker: w.Worker.DeepCopy(), Completed: w.Completed}
	trial.SetGeneration(running)
	r.resolve(trial, in)
	return slices.ContainsFunc(trial.All(), func(want *appsv1.Deployment) bool {
		live := r.Deployment(want.Name)
		return live != nil && Restarts(live, want)
	})
}

// Restarts reports whether writing a rendered Deployment would change its pinned template.
func Restarts(live, want *appsv1.Deployment) bool {
	return want.Annotations[pin.TemplateAnnotation] != live.Annotations[pin.TemplateAnnotation]
}

// nextGeneration is the service's, unless the pods have reached that: a release, a label or a runtime
// rolls them with no edit of the spec. It counts from the worker, which is written last, so that a
// reconcile which wrote only the head is repeated with the same result.
func (r *renderer) nextGeneration(w *pods.Workloads) string {
	last := cmp.Or(r.Deployment(w.Worker.Name), r.Deployment(w.Main.Name))
	running, _ := strconv.ParseInt(last.Spec.Template.Labels[isvc.GenerationLabel], 10, 32) // Anything else counts as 0.
	return strconv.FormatInt(max(r.Service.Generation, running+1), 10)
}
