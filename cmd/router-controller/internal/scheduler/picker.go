package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/pluginconfig"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
)

const (
	// sidecarContainer is the tokenizer that older presets run in the picker's pod.
	sidecarContainer = "tokenizer"

	tracingFlag     = "tracing"
	metricsAuthFlag = "metrics-endpoint-auth"
	tlsFlag         = "secure-serving"
)

// picker renders the endpoint picker's Deployment. Tokenizer is the pinned one, or nil.
func (r *rendering) picker(tokenizer *appsv1.Deployment) (*appsv1.Deployment, error) {
	in := pluginconfig.Input{
		Text:         r.Service.SchedulerConfig,
		Shape:        pluginconfig.Shape{Disaggregated: r.divides(), Adapters: len(r.Service.Adapters()) > 0},
		ModelTLS:     r.Config.Ingress.EnableLLMInferenceServiceTLS,
		TokenizerURL: tokenizerURL(tokenizer, r.Config.Environment.ClusterDomain),
	}
	d, err := r.blocked(suffixDeployment, llm.ComponentScheduler)
	if d == nil && err == nil {
		d, err = r.newPicker(in)
	}
	if err != nil {
		return nil, err
	}
	d.Spec.Replicas = r.Service.Scheduler().Replicas
	d.Spec.MinReadySeconds = minReadySeconds
	r.pinPicker(d, in)
	d.Spec.Strategy = strategy(d)
	return d, nil
}

func (r *rendering) newPicker(in pluginconfig.Input) (*appsv1.Deployment, error) {
	spec, pod := r.Service.Scheduler(), r.pickerPod()
	if err := r.completePod(templateField, pod); err != nil {
		return nil, err
	}
	main := podspec.Container(pod.Containers, llm.MainContainer)
	version, err := pluginconfig.VersionOf(main.Image, spec.Annotations[pluginconfig.VersionAnnotation])
	if err != nil {
		return nil, err
	}
	in.Version, in.CommandLine = version, wordsOf(main)
	in.Flags = slices.Concat(r.election(main, r.severalPickers(), version), r.tracing(main, version))
	out, err := pluginconfig.Resolve(in)
	if err != nil {
		return nil, err
	}
	r.Warnings = append(r.Warnings, out.Warnings...)
	if c := spec.Config; c != nil && c.Ref != nil && in.Text == "" && !ptr.Deref(c.Ref.Optional, false) {
		r.warn("spec.router.scheduler.config.ref has no effect, since that key of ConfigMap %s is empty; fill it in", c.Ref.Name)
	}
	r.notePresetWithoutCommand(main)
	main.Command, main.Args = out.CommandLine.Command, out.CommandLine.Args

	if out.SidecarObsolete {
		pod.Containers = slices.DeleteFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == sidecarContainer })
	}
	if podspec.Container(pod.Containers, sidecarContainer) != nil {
		if err := r.attachModel(llm.ComponentScheduler, pod, sidecarContainer); err != nil {
			return nil, err
		}
	}

	d := r.deployment(suffixDeployment, llm.ComponentScheduler, pod)
	r.addPodMetadata(&d.Spec.Template.ObjectMeta)
	return d, nil
}

// notePresetWithoutCommand points out a preset that was meant to change only the image, and replaced the rest too.
func (r *rendering) notePresetWithoutCommand(main *corev1.Container) {
	for _, preset := range r.Service.Replacements {
		if strings.HasSuffix(preset.Name, "config-llm-scheduler") && len(main.Command)+len(main.Args) == 0 {
			r.warn("LLMInferenceServiceConfig %s/%s replaces the whole scheduler preset and has no command, so the scheduler is not told its pool; "+
				"copy the rest of the preset into it, or delete it and set the chart's config.images", preset.Namespace, preset.Name)
		}
	}
}

// pinPicker counts the model among the inputs only for pods that hold a copy of its tokenizer. That
// depends on the pods that are to run, since a preset that brings or drops the sidecar is the
// platform's doing and must not look like an edit.
func (r *rendering) pinPicker(d *appsv1.Deployment, in pluginconfig.Input) {
	several := r.severalPickers()
	pinAs := func(shape *appsv1.Deployment) {
		inputs := func(in pluginconfig.Input) []any {
			if hasSidecar(shape) {
				return slices.Concat(r.pickerInputs(in), []any{several}, r.modelInputs())
			}
			return append(r.pickerInputs(in), several)
		}
		parts := r.pickerParts(shape, several, in.TokenizerURL)
		// In the first release, a preset's plugin config brought no tokenizer.
		released := in
		released.TokenizerURL = ""
		parts.Alias = func() string { return pin.HashInputs(inputs(released)...) }
		r.pin(d, parts, inputs(in)...)
	}
	rendered, live := d.DeepCopy(), children.Get[appsv1.Deployment](r.live, d.Name)
	pinAs(live)
	if hasSidecar(d) != hasSidecar(live) {
		*d = *rendered
		pinAs(d)
	}
}

// pickerInputs are what rolls the picker when it changes: what its tenant wrote, and what the pods
// that it talks to speak.
func (r *rendering) pickerInputs(in pluginconfig.Input) []any {
	const path = "router.scheduler."
	// Prefill and adapters matter only to the default config. They count under a preset's too, or the
	// platform's adding one would look like an edit.
	text, shaped := "", true
	if len(r.Service.TenantInputs(path+"config")) > 0 && in.Text != "" {
		text, shaped = in.Text, false
	}
	return []any{
		r.Service.TenantInputs(path+"template", path+"labels", path+"annotations", "tracing"),
		text, shaped && in.Shape.Disaggregated, shaped && in.Shape.Adapters, in.ModelTLS, in.TokenizerURL,
	}
}

// severalPickers also holds when replicas is taken out of the spec, which leaves the live count.
func (r *rendering) severalPickers() bool {
	if replicas := r.Service.Scheduler().Replicas; replicas != nil {
		return *replicas > 1
	}
	live := children.Get[appsv1.Deployment](r.live, r.Service.Child(suffixDeployment))
	return live != nil && ptr.Deref(live.Spec.Replicas, 1) > 1 && elects(live)
}

// tracing adds the variables to the container, and returns the flags. An OTEL_ variable in the template
// asks for traces too.
func (r *rendering) tracing(main *corev1.Container, version pluginconfig.Version) []string {
	main.Env = r.Service.WithTracingEnv(main.Env, "inference-scheduler")
	configured := slices.ContainsFunc(main.Env, func(v corev1.EnvVar) bool { return strings.HasPrefix(v.Name, "OTEL_") })
	switch _, given := wordsOf(main).Switch(tracingFlag); {
	case given:
	case r.Service.Spec.Tracing != nil:
		return []string{"--" + tracingFlag + "=true"}
	case version.TracesByDefault() && !configured:
		return []string{"--" + tracingFlag + "=false"}
	}
	return nil
}

// addPodMetadata keeps out the labels that say what a pod is: with them, the picker would leave its
// own Deployment, or join the pool.
func (r *rendering) addPodMetadata(meta *metav1.ObjectMeta) {
	spec := r.Service.Scheduler()
	for _, key := range slices.Sorted(maps.Keys(spec.Labels)) {
		own, isOurs := meta.Labels[key]
		if value := spec.Labels[key]; (isOurs && own != value) || (key == llm.LabelServing && value == llm.Serving) {
			r.warn("spec.router.scheduler.labels[%s] has no effect, since pods are selected by that label; remove it", key)
		} else {
			meta.Labels[key] = value
		}
	}
	meta.Annotations = maps.Clone(spec.Annotations)
	for _, key := range []string{names.StopAnnotation, names.RolloutAnnotation} {
		if _, set := meta.Annotations[key]; set {
			delete(meta.Annotations, key)
			r.warn("spec.router.scheduler.annotations[%s] has no effect; put it in metadata.annotations", key)
		}
	}
}

func commandLine(pod *corev1.PodSpec) pluginconfig.CommandLine {
	return wordsOf(cmp.Or(podspec.Container(pod.Containers, llm.MainContainer), &corev1.Container{}))
}

func wordsOf(c *corev1.Container) pluginconfig.CommandLine {
	return pluginconfig.CommandLine{Command: c.Command, Args: c.Args}.Clone()
}
