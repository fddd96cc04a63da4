package plan

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
)

// ProvenPrefix and a Deployment's name make the key in status.annotations that says which of its
// templates has had a ready pod.
const ProvenPrefix = names.Prefix + "proven."

// pin replaces the rendered templates by the ones to write. It returns the metadata of the
// component's other objects, which is the main Deployment's without our records.
func (r *renderer) pin(part Part, w *pods.Workloads) metav1.ObjectMeta {
	// The predictor's host is no tenant's input, but holding a change to it would break every request.
	inputs := append(r.Service.TenantInputs(part.Component), part.PredictorHost)
	if part.Runtime != nil {
		inputs = append(inputs, part.Runtime.TenantInputs())
	}
	in := pin.Inputs{Hash: pin.HashInputs(inputs...), Rollout: r.rollout()}
	live := r.Deployment(w.Main.Name)
	if w.Worker != nil && live != nil {
		in.Release = !r.keepGeneration(w, in, live.Spec.Template.Labels[isvc.GenerationLabel])
	}
	meta := *w.Main.ObjectMeta.DeepCopy()

	for _, d := range w.All() {
		in, live := r.inputsOf(d.Name, w, in), r.Deployment(d.Name)
		if live != nil && in.Release && pin.Inherited(live) {
			r.Completed = append(r.Completed, d.Name)
		}
		outcome := pin.Deployment(d, live, in)
		r.Pending[d.Name], r.Proven[d.Name] = outcome.Pending, outcome.Proven
	}
	if w.Worker != nil {
		w.SizeWorkers()
	}
	if choice := part.Choice; choice != nil {
		record := choice.Encode()
		if name := w.Main.Name; len(r.Pending[name]) > 0 && live.Annotations[runtimes.ChoiceAnnotation] != "" {
			// The pods still run the runtime as it was.
			record = live.Annotations[runtimes.ChoiceAnnotation]
		}
		w.Main.Annotations[runtimes.ChoiceAnnotation] = record
		if choice.Held != "" {
			r.Pending[w.Main.Name] = append([]string{choice.Held}, r.Pending[w.Main.Name]...)
		}
	}
	return meta
}

// inputsOf completes a component's inputs for one of its Deployments. One that is inherited must
// roll if KServe's webhook completed its pods, or its next pod would have no model.
func (r *renderer) inputsOf(name string, w *pods.Workloads, in pin.Inputs) pin.Inputs {
	live := r.Deployment(name)
	in.Proven = r.Previous.Annotations[ProvenPrefix+name]
	in.Release = in.Release || live != nil && pin.Inherited(live) && w.Completed
	return in
}

// keepGeneration leaves a multi-node predictor in the generation that it runs, unless one of its
// Deployments would roll even so. Then both roll, into the service's current generation, since
// neither a new head nor a new worker can join the old cluster.
func (r *renderer) keepGeneration(w *pods.Workloads, in pin.Inputs, running string) (kept bool) {
	if _, err := strconv.ParseUint(running, 10, 63); err != nil {
		return false
	}
	w.SetGeneration(running)
	for _, d := range w.All() {
		live := r.Deployment(d.Name)
		if live == nil {
			continue
		}
		trial := d.DeepCopy()
		pin.Deployment(trial, live, r.inputsOf(d.Name, w, in))
		if trial.Annotations[pin.TemplateAnnotation] != live.Annotations[pin.TemplateAnnotation] {
			w.SetGeneration(strconv.FormatInt(r.Service.Generation, 10))
			return false
		}
	}
	return true
}
