package controller

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const (
	model          = `sklearn: {storageUri: "pvc://a"}`
	serviceAccount = "---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {name: logger-sa}\n"
	noScaler       = `annotations: {serving.kserve.io/autoscalerClass: none}`
)

// Each case lists a part of every note that it must get, and gets no others.
func TestSettingsWithNoEffectAreNamed(t *testing.T) {
	byGateway := configMap("ingress", `{"enableGatewayApi": true}`)
	canary := func(stable, own string) string {
		return service(`predictor: {`+model+`, `+stable+`}, canary: [{trafficPercent: 1, predictor: {name: c, `+own+`}}]`) + byGateway
	}
	apart := func(expressions string) string {
		return service(`predictor: {`+model+`, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
			{topologyKey: zone, labelSelector: {matchLabels: {component: predictor}, matchExpressions: [`+expressions+`]}}]}}}`,
			`annotations: {serving.kserve.io/autoscalerClass: requests}`)
	}
	for name, tc := range map[string]struct {
		input string
		want  []string
	}{
		"none": {service(`predictor: {` + model + `}`), nil},
		"many": {
			service(`predictor: {sklearn: {storageUri: "pvc://a", confidential: {enabled: true}}, `+
				`canaryTrafficPercent: 10, scaleMetricType: Value, scaleMetric: memory, timeout: 5, batcher: {timeout: 1}}`,
				`annotations: {serving.kserve.io/metrics: cpu, serving.kserve.io/gateway: g}`),
			[]string{"sklearn.confidential", "canaryTrafficPercent", "scaleMetricType", "scaleMetric is memory", "predictor.timeout", "batcher.timeout", "kserve.io/metrics", "kserve.io/gateway"},
		},
		"a log store's key": {
			service(`predictor: {`+model+`, logger: {storage: {path: p, key: k, parameters: {}}}}`) + serviceAccount, []string{"spec.predictor.logger.storage.key"},
		},
		"a canary's own": {
			canary(``, `timeout: 5, minReplicas: 0, containerConcurrency: 1`),
			[]string{"canary[0].predictor.timeout", "canary[0].predictor.minReplicas", "canary[0].predictor.containerConcurrency"},
		},
		"one that a canary inherits": {canary(`timeout: 5, containerConcurrency: 1`, ``), []string{"spec.predictor.containerConcurrency"}},
		"a version beside a digest": {
			service(`predictor: {sklearn: {storageUri: "pvc://a", image: "s@sha256:` + digest + `", runtimeVersion: "2"}}`), []string{"sklearn.runtimeVersion"},
		},
		"a version beside a worker's digest": {
			service(`predictor: {huggingface: {storageUri: "pvc://a", runtimeVersion: "2"}, workerSpec: {containers: [{image: "w@sha256:`+digest+`"}]}}`, noScaler),
			[]string{"huggingface.runtimeVersion is ignored for worker-container"},
		},
		"a version beside the explainer's image": {
			service(`predictor: {` + model + `}, explainer: {art: {image: "e:1", runtimeVersion: "2"}}`), []string{"art.runtimeVersion"},
		},
		"visibility as an annotation": {
			service(`predictor: {`+model+`}`, `annotations: {networking.kserve.io/visibility: cluster-local}`), []string{"make it a label"},
		},
		"the service's switches on a component": {
			service(`predictor: {` + model + `, labels: {networking.kserve.io/visibility: cluster-local}, annotations: {serving.kserve.io/stop: "true"}}`),
			[]string{"predictor.labels[networking.kserve.io/visibility]", "predictor.annotations[serving.kserve.io/stop]"},
		},
		"replicas that are someone else's": {
			service(`predictor: {`+model+`, minReplicas: 2}`, `annotations: {serving.kserve.io/autoscalerClass: external}`), []string{"minReplicas is ignored"},
		},
		"GPUs that cannot be spread evenly": {
			service(`predictor: {huggingface: {storageUri: "pvc://a", resources: {limits: {nvidia.com/gpu: 6}}}, workerSpec: {tensorParallelSize: 8}}`, noScaler),
			[]string{"spec.predictor requests 6 GPUs for a node, but each node gets 4"},
		},
		"a port that the server does not listen on": {
			service(`predictor: {sklearn: {storageUri: "pvc://a", ports: [{name: metrics, containerPort: 8082}]}}`), []string{"--http_port=8080, but its requests are sent to port 8082"},
		},
		"a port that is not declared": {
			service(`predictor: {model: {modelFormat: {name: vLLM}, storageUri: "pvc://a", args: [--port, "8000"]}}`), []string{"declare port 8000 before"},
		},
		"only a gRPC port": {service(`predictor: {sklearn: {storageUri: "pvc://a", ports: [{name: h2c, containerPort: 8081}]}}`), nil},
		"a gRPC port before the logger's": {
			service(`predictor: {batcher: {}, triton: {storageUri: "pvc://a", ports: [{name: grpc, containerPort: 9000}, {containerPort: 8080}]}}`),
			[]string{"see only the first port"},
		},
		"no replica under KEDA's default trigger": {
			service(`predictor: {`+model+`, minReplicas: 0}`, `annotations: {serving.kserve.io/autoscalerClass: keda}`), []string{"KEDA keeps 1 replica"},
		},
		"a container without a request": {
			service(`predictor: {` + model + `, maxReplicas: 3, containers: [{name: logs, image: l}]}`), []string{"cannot be scaled on cpu unless a LimitRange gives container logs"},
		},
		"one that no autoscaler needs": {service(`predictor: {` + model + `, containers: [{name: logs, image: l}]}`), nil},
		"a device for the CPU build": {
			service(`predictor: {model: {modelFormat: {name: vLLM}, storageUri: "pvc://a", resources: {limits: {amd.com/gpu: 1}}}}`), []string{"runs vLLM's CPU build"},
		},
		"a port that a canary lacks": {
			service(`predictor: {triton: {storageUri: "pvc://a", ports: [{containerPort: 8080}, {name: grpc, containerPort: 9000}]}},
				canary: [{trafficPercent: 1, predictor: {name: c, triton: {ports: [{containerPort: 8080}]}}}]`) + byGateway,
			[]string{"canary[0].predictor lacks the stable predictor's port 9000"},
		},
		"an anti-affinity that counts the activator": {apart(``), []string{"also counts its activator's pods"}},
		"one that leaves it out":                     {apart(`{key: quartet.serving.kserve.io/activator, operator: DoesNotExist}`), nil},
		"no storage":                                 {service(`predictor: {sklearn: {}}`), []string{"TrainedModels"}},
	} {
		t.Run(name, func(t *testing.T) {
			rendered, err := renderText(t, tc.input)
			must(t, err)
			notes := slices.DeleteFunc(strings.Split(strings.Join(rendered.Warnings, ". "), ". "), func(note string) bool { return note == "" })
			missing := slices.ContainsFunc(tc.want, func(part string) bool { return !strings.Contains(strings.Join(notes, "\n"), part) })
			if missing || len(notes) != len(tc.want) {
				t.Errorf("got %q, want one note for each of %q", notes, tc.want)
			}
		})
	}
}

func TestABrokenIngressKeyBlamesNoSettingOfTheService(t *testing.T) {
	rendered, err := renderText(t, service(`predictor: {`+model+`, timeout: 5}`)+configMap("ingress", `{"enableGatewayApi": "yes"}`))
	if err == nil || len(rendered.Objects) == 0 || len(rendered.Warnings) > 0 {
		t.Errorf("got %d objects, the error %v and the warnings %q; want objects, an error and no warnings", len(rendered.Objects), err, rendered.Warnings)
	}
}

func TestAnInvalidExtraDomainIsSkipped(t *testing.T) {
	rendered, err := renderText(t, service(`predictor: {`+model+`}`)+
		configMap("ingress", `{"enableGatewayApi": true, "additionalIngressDomains": ["https://a.io", "", "b.io", "b.io", "example.com"]}`))
	must(t, err)
	var hosts []gatewayv1.Hostname
	for _, obj := range rendered.Objects {
		if route, ok := obj.(*gatewayv1.HTTPRoute); ok && route.Name == "m" {
			hosts = route.Spec.Hostnames
		}
	}
	if want := []gatewayv1.Hostname{"m-default.example.com", "m-default.b.io"}; !slices.Equal(hosts, want) {
		t.Errorf("got %q, want %q", hosts, want)
	}
}

func TestSettingsReachTheLastDeployment(t *testing.T) {
	const server = `containers: [{name: kserve-container, image: s}]`
	noToken := configMap("security", `{"autoMountServiceAccountToken": false}`)
	token := func(d *appsv1.Deployment) any { return d.Spec.Template.Spec.AutomountServiceAccountToken }
	first := func(d *appsv1.Deployment) corev1.Container { return d.Spec.Template.Spec.Containers[0] }
	image := func(d *appsv1.Deployment) any { return strings.Split(first(d).Image, ":")[0] }
	limits := func(d *appsv1.Deployment) any {
		amounts := map[string]string{}
		for name, amount := range first(d).Resources.Limits {
			if name != corev1.ResourceCPU && name != corev1.ResourceMemory {
				amounts[string(name)] = amount.String()
			}
		}
		return amounts
	}
	vllm := func(fields string) string {
		return service(`predictor: {model: {modelFormat: {name: vLLM}, storageUri: "pvc://a", ` + fields + `}}`)
	}
	nodes := func(head, worker string) string {
		return service(`predictor: {huggingface: {storageUri: "pvc://a", resources: {limits: {`+head+`}}},
			workerSpec: {pipelineParallelSize: 2, tensorParallelSize: 2, containers: [{resources: {limits: {`+worker+`}}}]}}`, noScaler)
	}
	for name, tc := range map[string]struct {
		input string
		get   func(*appsv1.Deployment) any
		want  any
	}{
		"a runtime's hostIPC": {
			service(`predictor: {`+model+`}`) + servingRuntime(`hostIPC: true, `+server), func(d *appsv1.Deployment) any { return d.Spec.Template.Spec.HostIPC }, true,
		},
		"the ConfigMap withholds the token": {service(`predictor: {`+model+`}, transformer: {`+server+`}`) + noToken, token, new(false)},
		"a component asks for the token":    {service(`predictor: {`+model+`, automountServiceAccountToken: true}`) + noToken, token, new(true)},
		"a disallowed annotation stays behind": {
			service(`predictor: {`+model+`}`, `annotations: {a: kept, b: dropped}`) + configMap("inferenceService", `{"serviceAnnotationDisallowedList": ["b"]}`),
			func(d *appsv1.Deployment) any {
				return d.Annotations["b"] + d.Spec.Template.Annotations["b"] + d.Spec.Template.Annotations["a"]
			}, "kept",
		},
		"no CPU build beside another maker's GPU": {vllm(`image: "rocm/vllm:1", resources: {limits: {amd.com/gpu: 1}}`), image, "rocm/vllm"},
		"nor beside a shared one":                 {vllm(`resources: {limits: {nvidia.com/gpu.shared: 1}}`), image, "vllm/vllm-openai"},
		"nor beside a claim":                      {vllm(`resources: {claims: [{name: gpu}]}`), image, "vllm/vllm-openai"},
		"vLLM's probes follow its port": {
			vllm(`args: [--port=8000], ports: [{containerPort: 8000}], startupProbe: {failureThreshold: 9}`),
			func(d *appsv1.Deployment) any {
				return []int32{first(d).StartupProbe.HTTPGet.Port.IntVal, first(d).ReadinessProbe.HTTPGet.Port.IntVal}
			}, []int32{8000, 8000},
		},
		"a transformer is told its port": {
			service(`predictor: {` + model + `}, transformer: {containers: [{image: t, ports: [{containerPort: 8085}, {name: grpc, containerPort: 8081}]}]}`),
			func(d *appsv1.Deployment) any { return first(d).Args[4:] }, []string{"--http_port", "8085"},
		},
		"a port replaces the runtime's of its name": {
			service(`predictor: {sklearn: {storageUri: "pvc://a", ports: [{name: http, containerPort: 8000}]}}`) +
				servingRuntime(`containers: [{name: kserve-container, image: s, ports: [{name: http, containerPort: 8080}]}]`),
			func(d *appsv1.Deployment) any { return len(first(d).Ports) }, 1,
		},
		"a worker has the head's type of GPU": {nodes(`amd.com/gpu: 2`, ``), limits, map[string]string{"amd.com/gpu": "2"}},
		"other devices are no GPUs": {
			nodes(`nvidia.com/gpu: 2`, `nvidia.com/gpu: 2, mellanox.com/cx6: 1, hugepages-2Mi: 1Gi`), limits,
			map[string]string{"nvidia.com/gpu": "2", "mellanox.com/cx6": "1", "hugepages-2Mi": "1Gi"},
		},
		"a canary's own settings win over those that contradict them": {
			service(`predictor: {deploymentStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}},
				sklearn: {storageUri: "pvc://a", resources: {requests: {memory: 8Gi}, limits: {memory: 8Gi}}, readinessProbe: {tcpSocket: {port: 8080}}}},
				canary: [{trafficPercent: 1, predictor: {name: c, deploymentStrategy: {type: Recreate},
				sklearn: {resources: {limits: {memory: 4Gi}}, readinessProbe: {httpGet: {port: 8080}}}}}]`),
			func(d *appsv1.Deployment) any {
				return []any{new(first(d).Resources.Requests).Memory().String(), first(d).ReadinessProbe.TCPSocket == nil, d.Spec.Strategy.RollingUpdate == nil}
			}, []any{"4Gi", true, true},
		},
		"the tenant's tag stays beside a shared GPU": {
			service(`predictor: {huggingface: {storageUri: "pvc://a", image: "own:1", resources: {limits: {nvidia.com/gpu.shared: 1}}}}`),
			func(d *appsv1.Deployment) any { return first(d).Image }, "own:1",
		},
		"a GPU with a limit of zero is not meant": {
			nodes(`habana.ai/gaudi: 2, amd.com/gpu: 0`, ``), limits, map[string]string{"habana.ai/gaudi": "2"},
		},
		"the log store and the model each keep their key": {
			service(`predictor: {sklearn: {storageUri: "gs://b/m"}, logger: {storage: {path: p, key: k, parameters: {}}}}`, `annotations: {serving.kserve.io/storageSecretName: models}`) +
				serviceAccount + "secrets: [{name: logs}]\n" + gcsSecret("logs") + gcsSecret("models"),
			func(d *appsv1.Deployment) any {
				pod := d.Spec.Template.Spec
				return []string{secretAt(pod, pod.InitContainers[0], "/var/secrets/"), secretAt(pod, pod.Containers[1], "/var/secrets/")}
			}, []string{"models", "logs"},
		},
		"a storage entry's bundle is where it says": {
			service(`predictor: {sklearn: {storage: {path: m, parameters: {type: s3, bucket: b, ca_bundle: /etc/certs/ca.crt, cabundle_configmap: ca}}}}`) +
				"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: ca}, data: {ca.crt: c}}\n",
			func(d *appsv1.Deployment) any {
				return slices.ContainsFunc(d.Spec.Template.Spec.InitContainers[0].VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == "/etc/certs" })
			}, true,
		},
		"no CPU build of another runtime's image beside a device": {
			service(`predictor: {sklearn: {storageUri: "pvc://a", resources: {limits: {amd.com/gpu: 1}}}}`) + strings.Replace(
				servingRuntime(`containers: [{name: kserve-container, image: "rocm/vllm:1"}]`), "{name: own}", "{name: own, annotations: {serving.kserve.io/server-type: vllmserver}}", 1),
			image, "rocm/vllm",
		},
		"a canary's size follows Knative's minimum": {
			service(`predictor: {`+model+`}, canary: [{trafficPercent: 50, predictor: {name: c, `+model+`}}]`,
				`annotations: {serving.kserve.io/autoscalerClass: requests, autoscaling.knative.dev/min-scale: "10"}`),
			func(d *appsv1.Deployment) any { return *d.Spec.Replicas }, int32(5),
		},
		"the mp backend has a node for each stage": {
			service(`predictor: {`+model+`, workerSpec: {pipelineParallelSize: 3, tensorParallelSize: 4}}`, noScaler) +
				servingRuntime(`annotations: {multinode/executor-backend: mp}, workerSpec: {`+server+`}, `+server),
			func(d *appsv1.Deployment) any {
				gpus := d.Spec.Template.Spec.Containers[0].Resources.Limits[corev1.ResourceName("nvidia.com/gpu")]
				return []int64{int64(*d.Spec.Replicas), gpus.Value()}
			}, []int64{2, 4},
		},
	} {
		t.Run(name, func(t *testing.T) {
			rendered, err := renderText(t, tc.input)
			must(t, err)
			deployments := slices.DeleteFunc(rendered.Objects, func(obj client.Object) bool {
				_, is := obj.(*appsv1.Deployment)
				return !is || strings.HasSuffix(obj.GetName(), "-activator")
			})
			if diff := cmp.Diff(tc.want, tc.get(deployments[len(deployments)-1].(*appsv1.Deployment))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func gcsSecret(name string) string {
	return "---\n{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}, data: {gcloud-application-credentials.json: e30=}}\n"
}

// secretAt names the Secret that a container mounts at a path.
func secretAt(pod corev1.PodSpec, c corev1.Container, path string) string {
	mount := c.VolumeMounts[slices.IndexFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == path })]
	return pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })].Secret.SecretName
}
