package integration_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/test/testenv"
	"github.com/quartet-serving/quartet/test/toolchain"
)

// valuesKeys gives each component's key in the chart's values.
var valuesKeys = map[string]string{
	"isvc-controller":     "isvcController",
	"pool-migrator":       "poolMigrator",
	"router-controller":   "routerController",
	"workload-controller": "workloadController",
}

// chartComponents returns the components that the chart has RBAC for, in order.
func chartComponents() []string {
	files, err := os.ReadDir(filepath.Join(testenv.ChartDir(), "rbac"))
	if err != nil {
		panic(err)
	}
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}

// everyOption turns on each object that the chart leaves out by default.
func everyOption() string {
	values := "networkPolicy: {enabled: true}\n"
	for _, key := range valuesKeys {
		values += key + ": {podDisruptionBudget: {enabled: true}}\n"
	}
	return values
}

type release []*unstructured.Unstructured

func renderChart(ctx context.Context, namespace string, values ...string) release {
	GinkgoHelper()
	objects, err := testenv.Render(ctx, namespace, values...)
	Expect(err).NotTo(HaveOccurred())
	return objects
}

func lintChart(ctx context.Context, values string) {
	GinkgoHelper()
	helm, err := toolchain.Tool(ctx, "helm")
	Expect(err).NotTo(HaveOccurred())
	lint := exec.CommandContext(ctx, helm, "lint", "--strict", testenv.ChartDir(), "--values", "-")
	lint.Stdin = strings.NewReader(values)
	out, err := lint.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s\n%s", values, out)
}

func (r release) ofKind(kinds ...string) release {
	return slices.DeleteFunc(slices.Clone(r), func(obj *unstructured.Unstructured) bool {
		return !slices.Contains(kinds, obj.GetKind())
	})
}

// kindsOf returns the kinds of the objects that carry a component's name or label.
func (r release) kindsOf(component string) []string {
	var kinds []string
	for _, obj := range r {
		if strings.Contains(obj.GetName(), component) || obj.GetLabels()["app.kubernetes.io/component"] == component {
			kinds = append(kinds, obj.GetKind())
		}
	}
	return kinds
}

func (r release) deployment(component string) *appsv1.Deployment {
	GinkgoHelper()
	var found *unstructured.Unstructured
	Expect(r.ofKind("Deployment")).To(ContainElement(HaveField("GetName()", "quartet-"+component), &found))
	return testenv.As[appsv1.Deployment](found)
}

// expectAccepted has the API server validate each object, strictly and without storing it.
func (r release) expectAccepted(ctx context.Context) {
	GinkgoHelper()
	for _, obj := range r {
		err := env.Client.Create(ctx, obj.DeepCopy(), client.DryRunAll, client.FieldValidation("Strict"))
		Expect(client.IgnoreAlreadyExists(err)).To(Succeed())
	}
}

var _ = Describe("The chart", func() {
	components := chartComponents()

	It("renders and lints each subset of components, with nothing left of the others", func(ctx context.Context) {
		Expect(components).NotTo(BeEmpty())
		for subset := range 1 << len(components) {
			var values string
			for i, component := range components {
				values += fmt.Sprintf("%s: {enabled: %t}\n", valuesKeys[component], subset&(1<<i) != 0)
			}
			objects := renderChart(ctx, "serving", everyOption(), values)
			lintChart(ctx, values)

			for i, component := range components {
				if subset&(1<<i) == 0 {
					Expect(objects.kindsOf(component)).To(BeEmpty(), values)
					continue
				}
				Expect(objects.kindsOf(component)).To(ContainElements(
					"Deployment", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding",
					"Service", "NetworkPolicy", "PodDisruptionBudget"), values)
			}
		}
	})

	It("installs in any namespace, with no hook, webhook or certificate", func(ctx context.Context) {
		ns := env.Namespace()
		objects := renderChart(ctx, ns, everyOption())

		objects.expectAccepted(ctx)
		Expect(objects.ofKind("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "Certificate", "Secret")).To(BeEmpty())
		for _, obj := range objects {
			Expect(obj.GetAnnotations()).NotTo(HaveKey("helm.sh/hook"))
			Expect(obj.GetNamespace()).To(BeElementOf("", ns))
		}
		for _, component := range components {
			container := objects.deployment(component).Spec.Template.Spec.Containers[0]
			Expect(container.Name).To(Equal(component))
			variables := []any{corev1.EnvVar{Name: "POD_NAMESPACE", Value: ns}, corev1.EnvVar{Name: "GOMEMLIMIT", Value: "435MiB"}}
			if component == "workload-controller" || component == "isvc-controller" {
				variables = append(variables, And(HaveField("Name", "ACTIVATOR_IMAGE"), HaveField("Value", ContainSubstring("/quartet-proxy:"))))
			}
			Expect(container.Env).To(ConsistOf(variables...))
			Expect(container.Args).To(ContainElements("--leader-elect", "--metrics-secure=true"))
		}
	})

	It("grants no wildcard, and no way to gain more rights", func(ctx context.Context) {
		roles := renderChart(ctx, "serving").ofKind("Role", "ClusterRole")
		Expect(roles).NotTo(BeEmpty())
		for _, role := range roles {
			for _, rule := range testenv.As[rbacv1.ClusterRole](role).Rules {
				where := fmt.Sprintf("%s: %s", role.GetName(), &rule)
				Expect(slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs, rule.NonResourceURLs)).
					NotTo(ContainElement(ContainSubstring("*")), where)
				Expect(rule.Verbs).NotTo(ContainElement(BeElementOf("escalate", "impersonate")), where)
				if slices.Contains(rule.Verbs, "bind") {
					Expect(rule.ResourceNames).NotTo(BeEmpty(), where)
				}
			}
		}
	})

	It("runs pods that meet the restricted Pod Security level, with a read-only root", func(ctx context.Context) {
		ns := &corev1.Namespace{}
		ns.GenerateName, ns.Labels = "restricted-", map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
		env.Create(ns)
		objects := renderChart(ctx, ns.Name)

		for _, component := range components {
			pod := &corev1.Pod{Spec: objects.deployment(component).Spec.Template.Spec}
			pod.Namespace, pod.Name = ns.Name, component
			Expect(pod.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem).To(HaveValue(BeTrue()))
			Expect(env.Client.Create(ctx, pod.DeepCopy(), client.DryRunAll)).To(Succeed())

			// This shows that the level is being enforced.
			pod.Spec.SecurityContext = nil
			Expect(env.Client.Create(ctx, pod, client.DryRunAll)).To(MatchError(ContainSubstring("violates PodSecurity")))
		}
	})

	It("needs nothing cluster-scoped to serve a list of namespaces", func(ctx context.Context) {
		system, tenant := env.Namespace(), env.Namespace()
		objects := renderChart(ctx, system, fmt.Sprintf("watchNamespaces: [%s, %s]", tenant, system))

		objects.expectAccepted(ctx)
		Expect(objects).To(HaveEach(HaveField("GetNamespace()", BeElementOf(system, tenant))))
		for _, component := range components {
			Expect(objects.deployment(component).Spec.Template.Spec.Containers[0].Args).
				To(ContainElement("--watch-namespaces=" + tenant + "," + system))
			Expect(objects.ofKind("RoleBinding")).To(ContainElement(And(
				HaveField("GetNamespace()", tenant), HaveField("GetName()", "quartet-"+component))))
		}
	})

	It("lets editors write services but not their status, and viewers only read", func(ctx context.Context) {
		roles := renderChart(ctx, "serving").ofKind("ClusterRole")
		verbs := func(aggregate, resource string) []string {
			var granted []string
			for _, role := range roles {
				for _, rule := range testenv.As[rbacv1.ClusterRole](role).Rules {
					if role.GetLabels()["rbac.authorization.k8s.io/aggregate-to-"+aggregate] == "true" && slices.Contains(rule.Resources, resource) {
						granted = append(granted, rule.Verbs...)
					}
				}
			}
			return granted
		}
		for _, resource := range []string{"llminferenceservices", "inferenceservices"} {
			Expect(verbs("view", resource)).To(ConsistOf("get", "list", "watch"))
			for _, aggregate := range []string{"edit", "admin"} {
				Expect(verbs(aggregate, resource)).To(ContainElements("get", "create", "patch", "delete"))
				Expect(verbs(aggregate, resource+"/status")).To(BeEmpty())
			}
		}
	})

	DescribeTable("derives GOMEMLIMIT from the memory limit", func(ctx context.Context, values string, want ...string) {
		var limits []string
		objects := renderChart(ctx, testenv.SystemNamespace, "poolMigrator: "+values)
		for _, variable := range objects.deployment("pool-migrator").Spec.Template.Spec.Containers[0].Env {
			if variable.Name == "GOMEMLIMIT" {
				limits = append(limits, variable.Value)
			}
		}
		Expect(limits).To(ConsistOf(want))
	},
		Entry("in binary units", "{resources: {limits: {memory: 1.5Gi}}}", "1305MiB"),
		Entry("in decimal units", "{resources: {limits: {memory: 1G}}}", "810MiB"),
		Entry("in bytes", "{resources: {limits: {memory: 1073741824}}}", "870MiB"),
		Entry("unless there is none", "{resources: {limits: {memory: null}}}"),
		Entry("unless there are no limits", "{resources: {limits: null}}"),
		Entry("unless extraEnv has it", "{extraEnv: {GOMEMLIMIT: 'off'}}", "off"),
	)

	DescribeTable("passes a component's settings on to its Deployment alone", func(ctx context.Context, component string) {
		objects := renderChart(ctx, env.Namespace(), `
			commonLabels: {team: ml, app.kubernetes.io/name: other}
			image: {pullSecrets: [registry]}
			podSecurityContext: {runAsUser: null}
			`+valuesKeys[component]+`:
			  replicas: 2
			  extraArgs: ["--zap-log-level=debug", "--odd=a: b #c"]
			  extraEnv: {GOGC: "50"}
			  resources: {limits: {memory: 1Gi}}
			  labels: {tier: control}
			  podLabels: {mesh: "off", app.kubernetes.io/component: other}
			  podAnnotations: {note: kept}
			  priorityClassName: high
			  nodeSelector: {pool: system}
			  tolerations: [{key: dedicated, operator: Exists}]
			  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
			  topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
		`)
		objects.expectAccepted(ctx)

		deployment := objects.deployment(component)
		Expect(deployment.Spec.Replicas).To(HaveValue(BeEquivalentTo(2)))
		Expect(deployment.Labels).To(And(HaveKeyWithValue("team", "ml"), HaveKeyWithValue("tier", "control")))
		Expect(deployment.Spec.Selector.MatchLabels).To(Equal(map[string]string{
			"app.kubernetes.io/name": "quartet", "app.kubernetes.io/instance": "quartet", "app.kubernetes.io/component": component,
		}))
		template := deployment.Spec.Template
		Expect(template.Labels).To(And(HaveKeyWithValue("team", "ml"), HaveKeyWithValue("mesh", "off")))
		Expect(template.Annotations).To(HaveKeyWithValue("note", "kept"))
		Expect(template.Spec).To(And(
			HaveField("ImagePullSecrets", ConsistOf(HaveField("Name", "registry"))),
			HaveField("SecurityContext.RunAsUser", BeNil()),
			HaveField("PriorityClassName", "high"),
			HaveField("NodeSelector", HaveKeyWithValue("pool", "system")),
			HaveField("Tolerations", HaveLen(1)),
			HaveField("Affinity.PodAntiAffinity", Not(BeNil())),
			HaveField("TopologySpreadConstraints", HaveLen(1))))
		container := template.Spec.Containers[0]
		Expect(container.Args).To(ContainElements("--zap-log-level=debug", "--odd=a: b #c"))
		Expect(container.Env).To(ContainElement(corev1.EnvVar{Name: "GOGC", Value: "50"}))
		Expect(container.Resources.Limits.Memory().String()).To(Equal("1Gi"))
		Expect(objects.ofKind("Deployment")).To(HaveEach(Or(
			HaveField("GetName()", deployment.Name), HaveField("GetLabels()", Not(HaveKey("tier"))))))
	},
		Entry(nil, "workload-controller"), Entry(nil, "router-controller"), Entry(nil, "pool-migrator"), Entry(nil, "isvc-controller"),
	)

	It("closes every way in when metrics are off", func(ctx context.Context) {
		objects := renderChart(ctx, "serving", everyOption(), "metrics: {enabled: false}")

		Expect(objects.ofKind("Service")).To(BeEmpty())
		Expect(objects.deployment("workload-controller").Spec.Template.Spec.Containers[0].Args).To(ContainElement("--metrics-bind-address=0"))
		policy := testenv.As[networkingv1.NetworkPolicy](objects.ofKind("NetworkPolicy")[0])
		Expect(policy.Spec.PolicyTypes).To(ContainElement(networkingv1.PolicyTypeIngress))
		Expect(policy.Spec.Ingress).To(BeEmpty())
	})

	digest := "sha256:" + strings.Repeat("ab", 32)
	DescribeTable("names an image",
		func(ctx context.Context, values, want string) {
			deployment := renderChart(ctx, "serving", values).deployment("workload-controller")
			Expect(deployment.Spec.Template.Spec.Containers[0].Image).To(Equal(want))
		},
		Entry("by registry and tag", "image: {registry: example.com/ml, tag: v2}", "example.com/ml/quartet/workload-controller:v2"),
		Entry("by the component's own repository and tag",
			"{image: {tag: v2}, workloadController: {image: {repository: example.com/w, tag: v3}}}", "example.com/w:v3"),
		Entry("by digest before any tag",
			"workloadController: {image: {tag: v3, digest: '"+digest+"'}}", "localhost/quartet/workload-controller@"+digest),
	)

	It("writes config as the JSON that the controllers read", func(ctx context.Context) {
		configMaps := renderChart(ctx, "serving", "config: {ingress: {ingressDomain: models.example.com}}").ofKind("ConfigMap")
		Expect(configMaps).To(ConsistOf(HaveField("GetName()", config.Name)))
		Expect(testenv.As[corev1.ConfigMap](configMaps[0]).Data).To(And(
			HaveLen(2), HaveKeyWithValue(config.KeyIngress, MatchJSON(`{"ingressDomain": "models.example.com"}`))))
	})

	It("writes out the names of credentials, which KServe's SDK reads", func(ctx context.Context) {
		configMaps := renderChart(ctx, "serving", "config: {credentials: {s3: {s3AccessKeyIDName: id}}}").ofKind("ConfigMap")
		Expect(testenv.As[corev1.ConfigMap](configMaps[0]).Data).To(HaveKeyWithValue(config.KeyCredentials, MatchJSON(`{
			"gcs": {"gcsCredentialFileName": "gcloud-application-credentials.json"},
			"s3": {"s3AccessKeyIDName": "id", "s3SecretAccessKeyName": "AWS_SECRET_ACCESS_KEY"}}`)))
	})

	It("leaves the ConfigMap to its present owner on request", func(ctx context.Context) {
		Expect(renderChart(ctx, "serving", "configMap: {create: false}").ofKind("ConfigMap")).To(BeEmpty())
	})

	It("has notes that apply CRDs as the runbooks do", func() {
		read := func(path ...string) string {
			content, err := os.ReadFile(filepath.Join(path...))
			Expect(err).NotTo(HaveOccurred())
			return string(content)
		}
		notes := read(testenv.ChartDir(), "templates", "NOTES.txt")
		for page, apply := range map[string]string{
			"upgrading.md":          "kubectl apply --server-side --force-conflicts -f ",
			"moving-from-kserve.md": "kubectl apply -f ",
		} {
			Expect(read(toolchain.RepoRoot(), "docs", page)).To(MatchRegexp(apply + `\S*crds`))
			Expect(notes).To(ContainSubstring(apply + "-"))
		}
	})

	DescribeTable("refuses, naming the value,",
		func(ctx context.Context, values, want string) {
			_, err := testenv.Render(ctx, "serving", values)
			Expect(err).To(MatchError(ContainSubstring(want)))
		},
		Entry("a misspelt component", "workloadControler: {enabled: false}", "workloadControler"),
		Entry("a misspelt setting", "routerController: {replica: 2}", "replica"),
		Entry("a misspelt nested setting", "poolMigrator: {resources: {limit: {cpu: 1}}}", "limit"),
		Entry("a misspelt field of a pod", "podSecurityContext: {runAsUsr: 1}", "runAsUsr"),
		Entry("a misspelt field of a container", "securityContext: {readOnlyRoot: true}", "readOnlyRoot"),
		Entry("a misspelt field in a list", "poolMigrator: {tolerations: [{efect: NoSchedule}]}", "efect"),
		Entry("a misspelt key of the ConfigMap", "config: {ingres: {}}", "ingres"),
		Entry("a misspelt field of the ConfigMap", "config: {ingress: {kserveIngresGateway: a/b}}", "kserveIngresGateway"),
		Entry("a misspelt field deep in the ConfigMap", "config: {credentials: {s3: {s3Regoin: a}}}", "s3Regoin"),
		Entry("a number for an S3 setting", "config: {credentials: {s3: {s3UseHttps: 0}}}", "s3UseHttps"),
		Entry("a runtime without its prefix", "config: {images: {runtimes: {vllmserver: a}}}", "vllmserver"),
		Entry("text for a switch", "isvcController: {enabled: 'false'}", "enabled"),
		Entry("a tag for a digest", "workloadController: {image: {digest: latest}}", "digest"),
		Entry("two namespaces in one item", "watchNamespaces: ['a,b']", "watchNamespaces"),
		Entry("config that would be ignored", "{configMap: {create: false}, config: {deploy: {}}}", "configMap.create"),
	)
})
