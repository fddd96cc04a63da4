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
	"github.com/quartet-serving/quartet/test/soak/audit"
	"github.com/quartet-serving/quartet/test/testenv"
)

// The image repositories that the platform sets. None of their changes may restart a running model.
const (
	initializerImage = audit.PlatformRegistry + "initializer"
	serverImage      = audit.PlatformRegistry + "server"
	pickerImage      = audit.PlatformRegistry + "picker"
	runtimeImage     = audit.PlatformRegistry + "runtime"
)

const (
	serverPreset = `
		annotations: {serving.kserve.io/model-based-routing-enabled: "true"}
		template: {containers: [{name: main, image: %q, env: [{name: ` + audit.PresetVariable + `}], ports: [{containerPort: 8000}]}]}`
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

var (
	// The default Gateway exists too, and must get no route.
	place = audit.Place{Gateway: "private", Domain: "models.example.org"}

	configMap    = audit.Key{Kind: fixture.ConfigMap, Namespace: testenv.SystemNamespace, Name: "inferenceservice-config"}
	gateway      = audit.Key{Kind: fixture.Gateway, Namespace: testenv.SystemNamespace, Name: place.Gateway}
	stockRuntime = audit.Key{Kind: fixture.ClusterServingRuntime, Name: "kserve-sklearnserver"}
)

func preset(suffix string) audit.Key {
	return audit.Key{Kind: fixture.LLMInferenceServiceConfig, Namespace: testenv.SystemNamespace, Name: "kserve-config-llm-" + suffix}
}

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
	r.env.CreateGateway(gateway.Namespace, gateway.Name, testenv.GatewayAddress)
	r.setIngress()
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
			for _, s := range r.services {
				if !s.isLLM() {
					r.auditor.PermitRerouting(s.Key)
				}
			}
			r.platform.gatewayAPI = !r.platform.gatewayAPI
			return r.setIngress()
		}},
	}
}

func (r *run) setIngress() string {
	setting := fmt.Sprintf(`{"enableGatewayApi": %t, "kserveIngressGateway": "%s/%s", "ingressDomain": %q}`,
		r.platform.gatewayAPI, gateway.Namespace, gateway.Name, place.Domain)
	r.setConfig("ingress", setting)
	return setting
}

func (r *run) setConfig(key, text string) {
	r.bringBack(configMap)
	r.env.SetConfig(key, text)
}

func (r *run) nextImage(ctx context.Context, repository string) string {
	r.platform.tags[repository]++
	image := fmt.Sprintf("%s:%d", repository, r.platform.tags[repository])
	switch repository {
	case initializerImage:
		r.setConfig("storageInitializer", fmt.Sprintf(`{"image": %q}`, image))
	case serverImage:
		r.setPreset("template", serverPreset, image)
	case pickerImage:
		r.setPreset("scheduler", pickerPreset, image)
	case runtimeImage:
		r.bringBack(stockRuntime)
		patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/containers/0/image", "value": %q}]`, image)
		Expect(r.env.Client.Patch(ctx, stockRuntime.Kind.Named("", stockRuntime.Name), client.RawPatch(types.JSONPatchType, patch))).To(Succeed())
	}
	return image
}

func (r *run) setPreset(suffix, spec, image string) {
	key := preset(suffix)
	r.bringBack(key)
	manifest, err := fixture.LLMConfig(key.Namespace, key.Name).Spec(spec, image).Obj().MarshalJSON()
	Expect(err).NotTo(HaveOccurred())
	r.env.Apply(testenv.SystemNamespace, string(manifest))
}
