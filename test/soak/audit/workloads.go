package audit

import (
	"encoding/json"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/shared/pin"
)

const (
	// EditionPrefix starts the variables by which a tenant numbers each edit that is meant to restart
	// pods. A template so shows which edits it stems from, however late a controller wrote it.
	EditionPrefix = "EDITION_"
	// ModelEdition follows EditionPrefix in the model's pods.
	ModelEdition = "MODEL"
	// FlawVariable marks the pods that cannot start.
	FlawVariable = "FLAW"
	// PresetVariable marks the pods that are made from the operator's preset, even if they have a tenant's image.
	PresetVariable = "PRESET"
	// PlatformRegistry starts each image that the operator sets, and none of Quartet's defaults.
	PlatformRegistry = "example.com/"
	// WebhookToleration is the key of what a webhook adds to pod templates.
	WebhookToleration = "example.net/injected"
)

const pinAnnotation = "quartet.serving.kserve.io/pin"

// Workload is what a Deployment and a LeaderWorkerSet have in common.
type Workload struct {
	Templates []corev1.PodTemplateSpec
	// Available counts the ready replicas of any template.
	Replicas, Available int32
	// Editions holds the variables under EditionPrefix, without it.
	Editions map[string]int
	// Release is the last value of the service's rollout annotation that the workload has spent.
	Release int
	// RolledOut is whether all pods are ready and of these templates.
	RolledOut bool
	// Flawed is whether the templates have FlawVariable, and RolledBack whether the pin calls them earlier ones.
	Flawed, RolledBack bool
	// Abandoned is whether the pin says that the workload's rollout was ended, because another replaces it.
	Abandoned bool
	// HasPreset is whether the templates have PresetVariable.
	HasPreset bool
	// Divides is whether it is a picker that divides requests between prefill and decode.
	Divides bool
}

// WorkloadOf reads a Deployment or a LeaderWorkerSet.
func WorkloadOf(obj client.Object) (w Workload, ok bool) {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		w.Templates, w.Replicas = []corev1.PodTemplateSpec{obj.Spec.Template}, ptr.Deref(obj.Spec.Replicas, 1)
		s := obj.Status
		w.Available = s.AvailableReplicas
		w.RolledOut = s.ObservedGeneration == obj.Generation && s.Replicas == w.Replicas && s.UpdatedReplicas == w.Replicas && s.AvailableReplicas == w.Replicas
	case *lwsv1.LeaderWorkerSet:
		group := obj.Spec.LeaderWorkerTemplate
		w.Templates = []corev1.PodTemplateSpec{ptr.Deref(group.LeaderTemplate, group.WorkerTemplate), group.WorkerTemplate}
		w.Replicas, w.Available = ptr.Deref(obj.Spec.Replicas, 1), obj.Status.ReadyReplicas
		w.RolledOut = obj.Status.ObservedGeneration == obj.Generation && obj.Status.ReadyReplicas == w.Replicas
	default:
		return w, false
	}
	// What is missing or malformed counts as 0, which excuses nothing.
	w.Editions = map[string]int{}
	for _, container := range w.Containers() {
		w.Divides = w.Divides || strings.Contains(strings.Join(container.Args, " "), "prefill-filter")
		for _, variable := range container.Env {
			w.Flawed = w.Flawed || variable.Name == FlawVariable
			w.HasPreset = w.HasPreset || variable.Name == PresetVariable
			if name, ok := strings.CutPrefix(variable.Name, EditionPrefix); ok {
				w.Editions[name], _ = strconv.Atoi(variable.Value)
			}
		}
	}
	var record struct {
		Inputs     string `json:"inputs"`
		Rollout    string `json:"rollout"`
		RolledBack bool   `json:"rolledBack"`
	}
	_ = json.Unmarshal([]byte(obj.GetAnnotations()[pinAnnotation]), &record)
	w.Release, _ = strconv.Atoi(record.Rollout)
	w.RolledBack, w.Abandoned = record.RolledBack, record.Inputs == pin.HashInputs("abandoned")
	return w, true
}

// Containers returns those of all templates, init containers included.
func (w Workload) Containers() []corev1.Container {
	var all []corev1.Container
	for _, template := range w.Templates {
		all = append(append(all, template.Spec.InitContainers...), template.Spec.Containers...)
	}
	return all
}
