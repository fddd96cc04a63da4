package scheduler

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/internal/podneeds"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/storage"
)

// This file decides whether a Deployment gets the template that was rendered for it.

// pinned is what became of a Deployment's template.
type pinned struct {
	pin.Outcome
	// blocked is why no template could be rendered, so that the running one stays.
	blocked *problem.Problem
	// obstacle is something that the pods may need, and that is missing.
	obstacle *problem.Problem
	rollout  rolling.Result
}

func (p pinned) held() bool { return len(p.Pending) > 0 || p.blocked != nil || p.rollout.Held }

// blocked returns a copy of the live Deployment if a problem with its pods' inputs keeps it from getting a new
// template. With no live one, it returns that problem. Both are nil if a template can be rendered.
func (r *rendering) blocked(suffix, component string) (*appsv1.Deployment, error) {
	live := children.Get[appsv1.Deployment](r.live, r.Service.Child(suffix))
	if !r.blocks(component, live) {
		return nil, nil
	}
	if live == nil {
		return nil, r.needs[component].err
	}
	d := r.deployment(suffix, component, &corev1.PodSpec{})
	d.Spec.Template = *live.Spec.Template.DeepCopy()
	return d, nil
}

func (r *rendering) blocks(component string, live *appsv1.Deployment) bool {
	if live == nil {
		return podneeds.Blocks(r.needs[component].err)
	}
	return podneeds.Blocks(r.needs[component].err, &live.Spec.Template.Spec)
}

// pin swaps the Deployment's template for the pinned one, unless the tenant has changed these inputs.
func (r *rendering) pin(want *appsv1.Deployment, parts *podinputs.Parts, inputs ...any) {
	component, live := want.Labels[llm.LabelComponent], children.Get[appsv1.Deployment](r.live, want.Name)
	needs := r.needs[component]
	if used, downloads := r.storageContainer[component]; downloads {
		podneeds.RecordStorageContainer(parts, used, func(name string) bool {
			return slices.ContainsFunc(r.storageContainers, func(c storage.Container) bool { return c.Name == name })
		})
	}
	in := pin.Inputs{
		Hash: pin.HashInputs(inputs...), Parts: parts, Blocked: r.blocks(component, live),
		Metadata: r.Service.MetadataInputs(templatePaths(want)...),
		Rollout:  r.Service.Annotations[names.RolloutAnnotation],
		Proven:   r.Service.Status.Annotations[servedKey(component)],
	}
	p := pinned{Outcome: pin.Deployment(want, live, in), obstacle: needs.absent}
	if in.Blocked {
		p.blocked = problem.From(needs.err)
	} else if p.obstacle == nil {
		p.obstacle = problem.From(needs.err)
	}
	r.pins[want.Name] = p
}

// pickerParts says who made each of the picker's inputs. Shape is the Deployment whose containers count, or nil.
func (r *rendering) pickerParts(shape *appsv1.Deployment, several bool, tokenizerURL string) *podinputs.Parts {
	paths := append(pickerPaths(shape), "router.scheduler.tokenizer?", "model.lora.adapters")
	if !r.awaitsPrefill() {
		paths = append(paths, "prefill?")
	}
	var secrets map[string]string
	if hasSidecar(shape) {
		secrets = r.Service.SecretInputs()
	}
	parts := r.Service.PodInputs(paths, secrets)
	// The picker must speak what its peers speak, whoever changed them.
	parts.Sources["peers"] = podinputs.Source{Hash: pin.HashInputs(several, r.Config.Ingress.EnableLLMInferenceServiceTLS)}
	if r.divides() {
		// workload-controller has decided whether a change of shape is held.
		parts.Sources["prefill"] = podinputs.Source{Hash: "true"}
	} else {
		parts.Sources["prefill"] = podinputs.Source{}
	}
	// A tokenizer comes or goes by a change to one of the other sources, which says whether that is held.
	running := children.Get[appsv1.Deployment](r.live, r.Service.Child(llm.SuffixTokenizer)) != nil
	parts.Sources["tokenizer"] = podinputs.Source{Hash: tokenizerURL, Held: !running || tokenizerURL == ""}
	return parts
}

func (p pinned) applyTo(w health.Workload) health.Workload {
	if w = p.rollout.Health(w).WithObstacle(p.obstacle); !w.Serving {
		return w.WithObstacle(p.blocked)
	}
	return w
}
