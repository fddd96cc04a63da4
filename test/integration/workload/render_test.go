package workload_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/test/testenv"
	"github.com/quartet-serving/quartet/test/toolchain"
)

const (
	serviceYAML = `apiVersion: serving.kserve.io/v1alpha2
kind: LLMInferenceService
metadata: {name: chat}
spec: {model: {uri: "hf://facebook/opt-125m"}, baseRefs: [{name: team}]}
`
	configJSON = `{"apiVersion": "v1", "kind": "List", "items": [
  {"apiVersion": "serving.kserve.io/v1alpha1", "kind": "LLMInferenceServiceConfig", "metadata": {"name": "team"}, "spec": {"replicas": 7}},
  {"apiVersion": "example.com/v1", "kind": "Other", "metadata": {"name": "other"}},
  {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "inferenceservice-config", "namespace": "kserve"},
   "data": {"storageInitializer": "{\"image\": \"example.com/initializer:2\"}"}}]}`
)

var _ = Describe("The render command", func() {
	var dir string
	BeforeEach(func() {
		dir = GinkgoT().TempDir()
		Expect(os.WriteFile(filepath.Join(dir, "config.json"), []byte(configJSON), 0o600)).To(Succeed())
	})
	render := func(ctx SpecContext, stdin string, args ...string) (stdout, stderr string, code int) {
		binary, err := toolchain.Binary(ctx, string(testenv.WorkloadController))
		Expect(err).NotTo(HaveOccurred())
		var out, complaints bytes.Buffer
		cmd := exec.CommandContext(ctx, binary, append([]string{"render"}, args...)...)
		cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, []string{}, strings.NewReader(stdin), &out, &complaints
		if err := cmd.Run(); err != nil {
			exit, ok := errors.AsType[*exec.ExitError](err)
			Expect(ok).To(BeTrue(), "%v", err)
			code = exit.ExitCode()
		}
		return out.String(), complaints.String(), code
	}

	It("uses the configs and the ConfigMap beside a service, however the files were saved", func(ctx SpecContext) {
		plain, complaints, code := render(ctx, serviceYAML, "-f", "config.json", "-")
		Expect(complaints).To(BeEmpty())
		Expect(code).To(BeZero())
		Expect(plain).To(And(ContainSubstring("replicas: 7"), ContainSubstring("image: example.com/initializer:2"), Not(ContainSubstring("BEGIN"))))

		windows, _, _ := render(ctx, "\ufeff"+strings.ReplaceAll(serviceYAML, "\n", "\r\n"), "-f", "-", "-f", "config.json")
		Expect(windows).To(Equal(plain))
	})

	It("reads what kubectl get prints", func(ctx SpecContext) {
		serve(chat().Replicas(3))
		saved, err := exec.CommandContext(ctx, env.Kubectl(), "--kubeconfig", env.Kubeconfig, "-n", ns, "get", "llmisvc,deploy", "-o", "yaml").Output()
		Expect(err).NotTo(HaveOccurred())
		out, complaints, _ := render(ctx, string(saved), "-f", "-")
		Expect(complaints).To(BeEmpty())
		Expect(out).To(And(ContainSubstring("replicas: 3"), ContainSubstring("namespace: "+ns)))
	})

	It("names the file, the object and the field of an error, and prints nothing", func(ctx SpecContext) {
		typo := strings.Replace(serviceYAML, "baseRefs", "baseRef", 1)
		Expect(os.WriteFile(filepath.Join(dir, "typo.yaml"), []byte(typo), 0o600)).To(Succeed())
		out, complaints, code := render(ctx, "", "-f", "typo.yaml")
		Expect(code).To(Equal(1))
		Expect(out).To(BeEmpty())
		Expect(complaints).To(And(ContainSubstring("typo.yaml"), ContainSubstring("LLMInferenceService default/chat"), ContainSubstring("spec.baseRef ")))
	})

	It("fails on input with no service", func(ctx SpecContext) {
		_, complaints, code := render(ctx, "", "-f", "config.json")
		Expect(code).To(Equal(1))
		Expect(complaints).To(ContainSubstring("no LLMInferenceService"))
	})
})
