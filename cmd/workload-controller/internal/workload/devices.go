package workload

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
)

// The annotations that ask for devices by dynamic resource allocation.
const (
	draPrefix    = "serving.kserve.io/exp-dra-"
	draClass     = draPrefix + "device-class"
	draCount     = draPrefix + "device-count"
	draSelector  = draPrefix + "cel-selector"
	draContainer = draPrefix + "container-name"
)

const (
	claimName = "managed-device"
	// devicesAnnotation makes a changed request roll the pods, which name only its template.
	devicesAnnotation = names.Prefix + "devices"
)

var claimTemplates = children.Define(&resourcev1.ResourceClaimTemplate{}, children.Rules[*resourcev1.ResourceClaimTemplate]{
	Optional: true,
	// The spec is immutable. Only the requests are compared, since the server may add to the rest.
	Replace: func(live, want *resourcev1.ResourceClaimTemplate) bool {
		return !equality.Semantic.DeepEqual(live.Spec.Spec.Devices.Requests, want.Spec.Spec.Devices.Requests)
	},
})

// claimTemplate returns nil for a service that asks for no devices.
func (r renderer) claimTemplate() (client.Object, error) {
	annotations := r.Service.Annotations
	if len(withPrefix(annotations, draClass, draCount, draSelector, draContainer)) == 0 {
		return nil, nil
	}
	request := &resourcev1.ExactDeviceRequest{DeviceClassName: annotations[draClass], AllocationMode: resourcev1.DeviceAllocationModeExactCount}
	for line := range strings.Lines(annotations[draSelector]) {
		if line = strings.TrimSpace(line); line != "" {
			request.Selectors = append(request.Selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: line}})
		}
	}
	var err error
	request.Count, err = strconv.ParseInt(cmp.Or(strings.TrimSpace(annotations[draCount]), "1"), 10, 32)
	switch _, selects := annotations[draSelector]; {
	case len(validation.IsDNS1123Subdomain(request.DeviceClassName)) > 0:
		return nil, invalidAnnotation(draClass, "set it to the name of a DeviceClass")
	case err != nil || request.Count < 1:
		return nil, invalidAnnotation(draCount, "write a whole number from 1 up")
	case selects && len(request.Selectors) == 0:
		return nil, invalidAnnotation(draSelector, "write one CEL expression on each line, or remove it")
	}
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: llm.ChildMeta(r.Service, "-managed-dra", llm.ComponentWorkload)}
	template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "device", Exactly: request}}
	return template, nil
}

func invalidAnnotation(key, fix string) error {
	return problem.New(problem.InvalidSpec, "metadata.annotations[%s] is missing or malformed; %s", key, fix)
}

func (r renderer) addDevices(template *corev1.PodTemplateSpec, claim client.Object) error {
	if claim == nil {
		return nil
	}
	pod := &template.Spec
	user := &pod.Containers[0]
	if name := r.Service.Annotations[draContainer]; name != "" {
		if user = podspec.Container(pod.Containers, name); user == nil {
			return problem.New(problem.InvalidSpec, "metadata.annotations[%s] is %.63q, and a model pod has no such container; correct it", draContainer, name)
		}
	} else if user.Name != llm.MainContainer {
		r.ignore("the devices go to container %s, which comes first, and not to the server; set metadata.annotations[%s] to %s, or to %[1]s if that is intended",
			user.Name, draContainer, llm.MainContainer)
	}
	if !slices.ContainsFunc(pod.ResourceClaims, func(c corev1.PodResourceClaim) bool { return c.Name == claimName }) {
		pod.ResourceClaims = append(pod.ResourceClaims, corev1.PodResourceClaim{Name: claimName, ResourceClaimTemplateName: ptr.To(claim.GetName())})
	}
	if !slices.ContainsFunc(user.Resources.Claims, func(c corev1.ResourceClaim) bool { return c.Name == claimName }) {
		user.Resources.Claims = append(user.Resources.Claims, corev1.ResourceClaim{Name: claimName})
	}
	// Strings always encode.
	request, _ := json.Marshal(withPrefix(r.Service.Annotations, draPrefix))
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, devicesAnnotation, shortHash(string(request), 12))
	return nil
}
