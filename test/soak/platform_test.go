//go:build soak

package soak_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// The image repositories that the platform sets. None of their changes may restart a running model.
const (
	initializerImage = "example.com/initializer"
	serverImage      = "example.com/server"
	pickerImage      = "example.com/picker"
	runtimeImage     = "example.com/runtime"
)

const (
	serverPreset = `
		annotations: {serving.kserve.io/model-based-routing-enabled: "true"}
		template: {containers: [{name: main, image: %q, ports: [{containerPort: 8000}]}]}`
	pickerPreset = `
		router:
		  scheduler:
		    annotations: {app.kubernetes.io/version: 0.10.0}
		    template: {containers: [{name: main, image: %q, ports: [{name: grpc, containerPort: 9002}]}]}
		    pool:
		      spec:
		        selector: {matchLabels: {app.kubernetes.io/name: "{{ .Name }}", kserve.io/component: workload}}
		        targetPorts: [{number: 8000}]
		        endpointPickerRef: {name: "{{ .Name }}-epp-service", port: {number: 9002}}`
)

// platform is what the cluster's operator has set.
type platform struct {
	tags       map[string]int
	gatewayAPI bool
}

func (p platform) images() map[string]string {
	images := map[string]string{}
	for repository, tag := range p.tags {
		images[repository] = strconv.Itoa(tag)
	}
	return images
}

func (r *run) startPlatform(ctx context.Context) {
	r.platform.tags = map[string]int{}
	for _, repository := range []string{initializerImage, serverImage, pickerImage, runtimeImage} {
		r.nextImage(ctx, repository)
	}
}

func (r *run) platformSteps() []step {
	image := func(name, repository string) step {
		return step{name, 1, func(ctx context.Context, _ *rand.Rand) string { return r.nextImage(ctx, repository) }}
	}
	return []step{
		image("change the ConfigMap's initializer", initializerImage),
		image("change the model server's preset", serverImage),
		image("change the scheduler's preset", pickerImage),
		image("change a stock runtime", runtimeImage),
		{"switch between Ingresses and HTTPRoutes", 1, func(context.Context, *rand.Rand) string {
			r.platform.gatewayAPI = !r.platform.gatewayAPI
			setting := fmt.Sprintf(`{"enableGatewayApi": %t}`, r.platform.gatewayAPI)
			r.env.SetConfig("ingress", setting)
			return setting
		}},
	}
}

func (r *run) nextImage(ctx context.Context, repository string) string {
	r.platform.tags[repository]++
	image := fmt.Sprintf("%s:%d", repository, r.platform.tags[repository])
	switch repository {
	case initializerImage:
		r.env.SetConfig("storageInitializer", fmt.Sprintf(`{"image": %q}`, image))
	case serverImage:
		r.setPreset("template", serverPreset, image)
	case pickerImage:
		r.setPreset("scheduler", pickerPreset, image)
	case runtimeImage:
		patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/containers/0/image", "value": %q}]`, image)
		Expect(r.env.Client.Patch(ctx, fixture.ClusterServingRuntime.Named("", "kserve-sklearnserver"), client.RawPatch(types.JSONPatchType, patch))).To(Succeed())
	}
	return image
}

func (r *run) setPreset(suffix, spec, image string) {
	manifest, err := fixture.LLMConfig(testenv.SystemNamespace, "kserve-config-llm-"+suffix).Spec(spec, image).Obj().MarshalJSON()
	Expect(err).NotTo(HaveOccurred())
	r.env.Apply(testenv.SystemNamespace, string(manifest))
}
