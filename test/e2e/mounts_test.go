//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/e2e/needs"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/stack/light"
)

// With an adapter, the downloads are one read-only volume at /mnt, in which a container runtime cannot make a mount point.
var _ = It("A server with a downloaded adapter starts with other volumes below /mnt", Label(needs.Whole), func() {
	ns, mirror := harness.Namespace(), startCountingMirror()
	harness.Apply(ns, "{apiVersion: v1, kind: ConfigMap, metadata: {name: chat}, data: {template: hello}}")
	service := fixture.LLMService(ns, "chat").Model("hf://tiny/a").Spec(light.Server{}.LLMSpec()).
		Spec(`model: {lora: {adapters: [{name: first, uri: "hf://tiny/b"}]}}`).
		Spec(`kvCacheOffloading: {cpu: 1Mi, secondary: [{fileSystem: {emptyDir: {size: 1Mi}}}]}`).
		Spec(`template: {volumes: [{name: own, emptyDir: {}}, {name: chat, configMap: {name: chat}}]}`).
		Spec(`template: {initContainers: [{name: storage-initializer, env: [{name: HF_ENDPOINT, value: %q}]}]}`, mirror.url).Obj()
	server := service.Object["spec"].(map[string]any)["template"].(map[string]any)["containers"].([]any)[0].(map[string]any)
	server["volumeMounts"] = []any{
		map[string]any{"name": "own", "mountPath": "/mnt/data"},
		map[string]any{"name": "chat", "mountPath": "/mnt/chat.jinja", "subPath": "template"},
	}
	harness.Create(service)
	harness.AwaitReady(service)

	Expect(harness.Kubectl("exec", "--namespace", ns, "deployment/chat-kserve", "--", "sh", "-c",
		"mkdir /mnt/data/new /mnt/kv-cache-0/new && ! mkdir /mnt/new 2>/dev/null && read -r line </mnt/lora/first/weights && echo $line")).To(Equal("b\n"))
	Expect(harness.Kubectl("exec", "--namespace", ns, "deployment/chat-kserve", "--", "sh", "-c", "read -r line </mnt/chat.jinja; echo $line")).To(Equal("hello\n"))
})
