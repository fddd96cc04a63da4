package workload

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/merge"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/storage"
)

// templates renders a side's pods as they would be with nothing held. It adds their storage container to parts.
func (r renderer) templates(s side, claim client.Object, parts *podinputs.Parts) (pin.Templates, error) {
	templates := pin.Templates{}
	add := func(role string, pod *corev1.PodSpec, identity map[string]string) {
		templates[role] = &corev1.PodTemplateSpec{ObjectMeta: r.podMeta(s, identity), Spec: *pod.DeepCopy()}
	}
	switch {
	case !s.multiNode:
		add("", s.Template, r.podIdentity(s, s.component, s.role))
	case s.Template == nil:
		add(rolling.WorkerRole, s.Worker, r.podIdentity(s, s.component, s.role))
	default:
		add(rolling.LeaderRole, s.Template, r.podIdentity(s, s.leaderComponent, s.role))
		add(rolling.WorkerRole, s.Worker, r.podIdentity(s, s.component, ""))
	}
	for _, role := range []string{"", rolling.LeaderRole, rolling.WorkerRole} {
		if template := templates[role]; template != nil {
			field := s.field("template")
			if role == rolling.WorkerRole {
				field = s.field("worker")
			}
			if err := r.completePod(s, field, template, claim, parts); err != nil {
				return nil, err
			}
		}
	}
	r.noteUnusedServerFields(s)
	r.noteOverruledFields(s)
	r.noteProbeSchemes(s)
	r.notePorts(s)
	r.noteIncompletePreset(s)
	return templates, nil
}

// completePod adds what no preset can know. Field is the pod's path below spec.
func (r renderer) completePod(s side, field string, template *corev1.PodTemplateSpec, claim client.Object, parts *podinputs.Parts) error {
	pod := &template.Spec
	pod.ServiceAccountName, pod.DeprecatedServiceAccount = s.ownServiceAccount(), ""
	r.completeSidecar(s, pod)
	r.completeProbes(field, pod)
	allowLoading(pod)
	quoteJSON(podspec.Container(pod.Containers, llm.MainContainer))
	if s.multiNode {
		skipLoneWait(s, pod)
		addRDMACapabilities(pod)
	}
	// A modelcar takes the server's user.
	r.setServerUser(pod)
	if err := r.attachModel(s, template, parts); err != nil {
		return err
	}
	// The model cache's Jobs must not get a generated one.
	pod.ServiceAccountName = r.serviceAccountName(s)
	r.addAdapterFlags(s, pod)
	r.addKVCacheTiers(s, field, pod)
	r.addTracing(s, pod)
	r.drain(pod)
	if err := r.dropUnusedOverrides(field, pod); err != nil {
		return err
	}
	return r.addDevices(template, claim)
}

// dropUnusedOverrides removes the settings for an init container that this pod does not get, as a shared config may hold.
func (r renderer) dropUnusedOverrides(field string, pod *corev1.PodSpec) error {
	imageless := func(c corev1.Container) bool { return c.Image == "" }
	for _, c := range pod.InitContainers {
		switch {
		case !imageless(c):
		case c.Name == storage.InitializerName || c.Name == llm.SidecarContainer:
			r.ignore("init container %s in spec.%s is ignored, since these pods do not run one; remove it", c.Name, field)
		default:
			return problem.New(problem.InvalidSpec, "spec.%s has an init container %.70q with no image; set one", field, c.Name)
		}
	}
	pod.InitContainers = slices.DeleteFunc(pod.InitContainers, imageless)
	return nil
}

// tenantPod returns what the service and its baseRefs say of the pod at a field, without the presets.
// Its templates are not expanded.
func (r renderer) tenantPod(field string) (pod corev1.PodSpec) {
	var layers []map[string]any
	for _, layer := range r.Service.TenantInputs(field) {
		content, _ := layer[field].(map[string]any)
		layers = append(layers, content)
	}
	// The whole spec has been decoded, so its parts decode too.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(merge.Layers[corev1.PodSpec](layers...), &pod)
	return pod
}

// noteUnusedServerFields names the fields that become flags only through a preset's command.
func (r renderer) noteUnusedServerFields(s side) {
	server := podspec.Container(s.pods()[0].Containers, llm.MainContainer)
	words := slices.Concat(server.Command, server.Args)
	for _, env := range server.Env {
		words = append(words, env.Name, env.Value)
	}
	text := strings.ToLower(strings.Join(words, " "))
	mentions := func(hints ...string) bool {
		return slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(text, hint) })
	}
	if s.role != roleBoth && mentions("vllm serve") && !mentions("kv-transfer", "kv_transfer", "--config") && !hasHiddenArgs(server) {
		r.ignore("spec.prefill transfers no KV cache, so each prompt is computed twice; pass --kv-transfer-config to both sides. " +
			"The default connector needs the stock command, no pipeline parallelism, and tensor sizes of which one divides the other")
	}
	note := func(set bool, field string, hints ...string) {
		if set && !mentions(hints...) {
			r.ignore("spec.%s does not reach the server, whose command replaces the preset's; pass it in that command", s.field(field))
		}
	}
	note(s.KVCacheOffloading != nil, "kvCacheOffloading", "kv-transfer", "kv_transfer")
	p := s.Parallelism
	if p == nil {
		return
	}
	note(ptr.Deref(p.Tensor, 1) > 1, "parallelism.tensor", "tensor", "-tp")
	note(p.Expert, "parallelism.expert", "expert", "-ep")
	if s.multiNode {
		return
	}
	note(ptr.Deref(p.Pipeline, 1) > 1, "parallelism.pipeline", "pipeline", "-pp")
	if !ptr.Equal(p.Data, p.DataLocal) {
		r.ignore("spec.%s is ignored, since one pod cannot run more ranks than dataLocal; add spec.%s", s.field("parallelism.data"), s.field("worker"))
	} else {
		note(ptr.Deref(p.Data, 1) > 1, "parallelism.data", "data-parallel", "data_parallel", "-dp")
	}
}

// noteOverruledFields names the fields that another one leaves without effect.
func (r renderer) noteOverruledFields(s side) {
	if p := s.Parallelism; p != nil && p.DataRPCPort != nil && (!s.multiNode || p.Data == nil) {
		r.ignore("spec.%s has no effect without spec.%s and data parallelism; remove it", s.field("parallelism.dataRPCPort"), s.field("worker"))
	}
	if s.multiNode && s.Worker.ServiceAccountName != "" && s.Worker.ServiceAccountName != s.ownServiceAccount() {
		r.ignore("spec.%s is ignored, because all pods of a group use the leader's ServiceAccount; remove it", s.field("worker.serviceAccountName"))
	}
	if s.KVCacheOffloading != nil && replacesOffloading(podspec.Container(s.pods()[0].Containers, llm.MainContainer)) {
		r.ignore("spec.%s adds no flag, because the server has its own --kv-transfer-config; add OffloadingConnector to that flag", s.field("kvCacheOffloading"))
	}
}
