package llm

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/quartet-serving/quartet/shared/names"
)

// Labels on children.
const (
	LabelName      = "app.kubernetes.io/name"
	LabelPartOf    = "app.kubernetes.io/part-of"
	LabelComponent = "app.kubernetes.io/component"
	// LabelServing is "workload" on the pods that take requests.
	LabelServing = "kserve.io/component"
	// LabelService names the service of a pod whose LabelName is another's, because it joined that one's pool.
	LabelService = names.Prefix + "service"
	// LabelRole is both, decode or prefill.
	LabelRole = "llm-d.ai/role"

	PartOf  = "llminferenceservice"
	Serving = "workload"
)

// Values of LabelComponent.
const (
	ComponentWorkload  = "llminferenceservice-workload"
	ComponentRouter    = "llminferenceservice-router"
	ComponentScheduler = "llminferenceservice-router-scheduler"
	ComponentTokenizer = "tokenizer"
)

// Suffixes of the children that more than one controller refers to.
const (
	SuffixWorkloadService = "-kserve-workload-svc"
	SuffixCertificates    = "-kserve-self-signed-certs"
	SuffixRoute           = "-kserve-route"
	SuffixPool            = "-inference-pool"
	SuffixPickerService   = "-epp-service"
	SuffixTokenizer       = "-tokenizer"
)

const (
	// Port is where the serving pods and the workload Service listen.
	Port = 8000
	// MainContainer is the model server, and also the endpoint picker and the tokenizer in their pods.
	MainContainer = "main"
	// SidecarContainer is the init container in front of a decode server.
	SidecarContainer = "llm-d-routing-sidecar"
	// ModelRoutingAnnotation is the key in spec.annotations that asks the router to match on the model's name.
	ModelRoutingAnnotation = "serving.kserve.io/model-based-routing-enabled"
)

// The API groups of InferencePool.
const (
	PoolGroupV1       = "inference.networking.k8s.io"
	PoolGroupV1alpha2 = "inference.networking.x-k8s.io"
)

// BaseLabels are on every child of a service.
func BaseLabels(service string) map[string]string {
	return map[string]string{LabelName: service, LabelPartOf: PartOf}
}

// Labels are the base labels and a component.
func Labels(service, component string) map[string]string {
	return labels.Merge(BaseLabels(service), labels.Set{LabelComponent: component})
}

// ChildMeta names and labels a child.
func ChildMeta(service metav1.Object, suffix, component string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: names.Child(service.GetName(), suffix), Namespace: service.GetNamespace(), Labels: Labels(service.GetName(), component),
	}
}

// WorkloadChildren and RouterChildren divide a service's children between the two controllers by
// the labels that KServe also sets, so that inherited children are seen without being written to.
var (
	WorkloadChildren = componentSelector(selection.NotIn)
	RouterChildren   = componentSelector(selection.In)
)

func componentSelector(op selection.Operator) labels.Selector {
	routers, err := labels.NewRequirement(LabelComponent, op, []string{ComponentRouter, ComponentScheduler, ComponentTokenizer})
	if err != nil {
		panic(err)
	}
	return labels.SelectorFromSet(labels.Set{LabelPartOf: PartOf}).Add(*routers)
}
