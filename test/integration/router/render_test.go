package router

import (
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
	"github.com/quartet-serving/quartet/test/toolchain"
)

var _ = Describe("The render command", func() {
	render := func(ctx SpecContext, stdin string, args ...string) (objects []*unstructured.Unstructured, complaints string, err error) {
		GinkgoHelper()
		binary, err := toolchain.Binary(ctx, string(testenv.RouterController))
		Expect(err).NotTo(HaveOccurred())
		var stderr strings.Builder
		cmd := exec.CommandContext(ctx, binary, append([]string{"render"}, args...)...)
		cmd.Env, cmd.Stdin, cmd.Stderr = []string{}, strings.NewReader(stdin), &stderr
		out, runErr := cmd.Output()
		objects, err = fixture.Parse(string(out))
		Expect(err).NotTo(HaveOccurred())
		return objects, stderr.String(), runErr
	}

	DescribeTable("prints the routes that the controller stores for an example", func(ctx SpecContext, file string) {
		ns, path := env.Namespace(), filepath.Join(toolchain.RepoRoot(), "examples", "llm", file)
		out, err := exec.CommandContext(ctx, env.Kubectl(), "--kubeconfig", env.Kubeconfig, "-n", ns, "apply", "-f", path).CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", out)
		for _, service := range env.List(fixture.LLMInferenceService, ns) {
			env.MarkAvailable(fixture.Deployment.Named(ns, service.GetName()+"-kserve"))
			// A member's route changes when its peer comes up, and a gateway would accept each version.
			Eventually(func() *unstructured.Unstructured {
				env.Accept(routeOf(&service))
				env.Get(&service)
				return &service
			}).Should(testenv.HaveCondition("Ready", "True", ""))
		}

		printed, complaints, err := render(ctx, "", "-n", ns, "-f", path)
		Expect(err).NotTo(HaveOccurred(), complaints)
		Expect(printed).To(HaveLen(len(env.List(fixture.HTTPRoute, ns))))
		for _, route := range printed {
			Eventually(env.Object(&gatewayv1.HTTPRoute{ObjectMeta: testenv.As[gatewayv1.HTTPRoute](route).ObjectMeta})).
				Should(HaveField("Spec", testenv.As[gatewayv1.HTTPRoute](route).Spec))
		}
	},
		Entry("of one service", "route.yaml"),
		Entry("of a group", "traffic-split.yaml"),
	)

	const head = "apiVersion: serving.kserve.io/v1alpha2\nkind: LLMInferenceService\nmetadata: {name: chat}\n"

	It("prints the scheduler, then the pool, then the route, and warns of what has no effect", func(ctx SpecContext) {
		printed, complaints, err := render(ctx, head+`spec: {model: {uri: "hf://a/b", name: "a b"}, router: {route: {}, scheduler: {}}}`, "-f", "-")
		Expect(err).NotTo(HaveOccurred(), complaints)
		var kinds []string
		for _, obj := range printed {
			kinds = append(kinds, obj.GetKind())
		}
		Expect(kinds).To(HaveExactElements("ServiceAccount", "Role", "RoleBinding", "Service", "Deployment", "InferencePool", "HTTPRoute"))
		Expect(complaints).To(And(HavePrefix("warning:"), ContainSubstring("spec.model.name")))
	})

	It("names the field of an error, and prints nothing", func(ctx SpecContext) {
		printed, complaints, err := render(ctx, head+`spec: {model: {uri: "hf://a/b"}, router: {route: {group: chat}}}`, "-f", "-")
		Expect(err).To(HaveOccurred())
		Expect(complaints).To(ContainSubstring("spec.router.route needs both group and weight"))
		Expect(printed).To(BeEmpty())
	})
})
