package migrator_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
	"github.com/quartet-serving/quartet/test/toolchain"
)

var _ = Describe("The migrator", func() {
	var ns string
	BeforeEach(func() { ns = env.Namespace() })

	It("may read routes and v1 pools, and write neither", func() {
		may := func(verb, group, resource, subresource string) bool {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + testenv.SystemNamespace + ":quartet-pool-migrator",
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: ns, Verb: verb, Group: group, Resource: resource, Subresource: subresource,
				},
			}}
			env.Create(review)
			return review.Status.Allowed
		}
		for group, resource := range map[string]string{"gateway.networking.k8s.io": "httproutes", v1: "inferencepools"} {
			Expect(may("watch", group, resource, "")).To(BeTrue())
			for _, verb := range []string{"create", "update", "patch", "delete", "deletecollection"} {
				Expect(may(verb, group, resource, "") || may(verb, group, resource, "status")).To(BeFalse(), "%s %s", verb, resource)
			}
		}
	})

	It("writes status twice for a whole migration, and nothing for a service with no pool or after a restart", func() {
		migrator.ResetRequests()
		plain := env.Namespace()
		env.Create(fixture.LLMService(plain, "plain").Route().Obj())
		s := createOnMirror(scheduled(ns, "chat"))
		env.Refuse(s.route, invalidKind)
		s.awaitGroup(v1)
		s.makeReady(s.pool)
		settle()
		stored := migrator.Requests().In(ns).Writes().Where(func(r testenv.Request) bool { return r.Code < 300 })
		Expect(stored.For("llminferenceservices")).To(HaveLen(2))
		Expect(migrator.Requests().In(ns).Foreground().For("inferencepools")).To(HaveLen(1))
		Expect(migrator.Requests().In(plain)).To(BeEmpty())

		migrator.ResetRequests()
		migrator.Restart()
		settle()
		Expect(migrator.Requests().Writes()).To(BeEmpty())
	})

	It("shows who is where and who is stuck, in metrics and by the runbook's command", func() {
		env.Create(fixture.LLMService(ns, "plain").Obj())
		createOnMirror(scheduled(ns, "old"))
		create(scheduled(ns, "pinned").Annotation(migratedAnnotation, "v1")).awaitGroup(v1)
		stuck := createOnMirror(scheduled(ns, "stuck"))
		env.Refuse(stuck.route, invalidKind)
		stuck.awaitGroup(v1)
		env.Refuse(stuck.route, invalidKind)
		env.AwaitCondition(stuck.service, "PoolMigrationBlocked", "True", "GatewayServesNoPools")

		counts := func() []float64 {
			m := migrator.Metrics()
			return []float64{
				m.Sum("quartet_pool_services", "version", "v1"), m.Sum("quartet_pool_services", "version", "v1alpha2"),
				m.Sum("quartet_pool_migrations_blocked", "reason", "GatewayServesNoPools"), m.Sum("quartet_pool_mirrors"),
			}
		}
		Eventually(counts).Should(Equal([]float64{2, 1, 1, 3}))
		Expect(strings.Split(runbookCommand(), "\n")).To(HaveExactElements(
			HavePrefix("stuck "+ns+"/stuck: GatewayServesNoPools: Gateway "), "v1: 2, v1alpha2: 1", ""))

		env.Delete(stuck.service)
		Eventually(counts).Should(Equal([]float64{1, 1, 0, 2}))
	})
})

var _ = Describe("render -f", func() {
	render := func(ctx context.Context, service *fixture.Builder) (string, error) {
		GinkgoHelper()
		binary, err := toolchain.Binary(ctx, string(testenv.PoolMigrator))
		Expect(err).NotTo(HaveOccurred())
		input, err := service.Obj().MarshalJSON()
		Expect(err).NotTo(HaveOccurred())
		command := exec.CommandContext(ctx, binary, "render", "-f", "-")
		command.Stdin = bytes.NewReader(input)
		out, err := command.CombinedOutput()
		return string(out), err
	}

	It("prints the mirror that the controller makes", func(ctx SpecContext) {
		service := scheduled(env.Namespace(), "chat")
		s := create(service)
		env.Await(s.mirror)
		out, err := render(ctx, service)
		Expect(err).NotTo(HaveOccurred(), out)
		Expect(fixture.Parse(out)).To(HaveExactElements(And(
			HaveField("GroupVersionKind()", s.mirror.GroupVersionKind()),
			HaveField("GetName()", s.mirror.GetName()),
			HaveField("Object", HaveKeyWithValue("spec", s.mirror.Object["spec"])),
		)))
	})

	It("prints nothing for a service that is born retired, and refuses a pin that it cannot read", func(ctx SpecContext) {
		service := scheduled("team", "chat").Annotation(migratedAnnotation, "v1")
		Expect(render(ctx, service.Annotation(mirrorAnnotation, "retire"))).To(BeEmpty())
		out, err := render(ctx, service.Annotation(mirrorAnnotation, "delete"))
		Expect(err).To(HaveOccurred())
		Expect(out).To(ContainSubstring(mirrorAnnotation + ` is "delete"; write "retire"`))
	})
})

// runbookCommand runs the first command of the runbook, and returns its output.
func runbookCommand() string {
	GinkgoHelper()
	page, err := os.ReadFile("../../../docs/pool-migration.md")
	Expect(err).NotTo(HaveOccurred())
	command := regexp.MustCompile("(?s)```sh\n(.*?)```").FindSubmatch(page)
	Expect(command).NotTo(BeNil())
	shell := exec.Command("sh", "-c", string(command[1]))
	shell.Env = []string{"KUBECONFIG=" + env.Kubeconfig, "PATH=" + filepath.Dir(env.Kubectl()), "HOME=" + GinkgoT().TempDir()}
	shell.Stderr = GinkgoWriter
	out, err := shell.Output()
	Expect(err).NotTo(HaveOccurred())
	return string(out)
}
