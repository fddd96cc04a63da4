package harness

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/test/cluster"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/stack"
)

var (
	// HTTP reaches the gateway's address, Services by their full names, and pods.
	HTTP = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

	// ViaGateway sends every request to Traefik, as if DNS gave its address for the URL's host.
	ViaGateway = &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, cluster.GatewayAddress)
		},
	}}
)

// URL returns a service's status.url, as last read.
func URL(service *unstructured.Unstructured) string {
	ginkgo.GinkgoHelper()
	url, _, _ := unstructured.NestedString(service.Object, "status", "url")
	gomega.Expect(url).NotTo(gomega.BeEmpty(), "%s has no status.url", service.GetName())
	return url
}

// Model returns the name on Hugging Face of the language model that the mirror holds.
func Model() string {
	ginkgo.GinkgoHelper()
	gomega.Expect(run.Model).NotTo(gomega.BeEmpty(), "set LLM in the component's file in test/e2e/needs")
	return run.Model
}

// LLMService begins a service that runs the real model with llama.cpp, and serves it by that name.
func LLMService(namespace, name string) *fixture.Builder {
	ginkgo.GinkgoHelper()
	return fixture.LLMService(namespace, name).Model("hf://"+Model()).Spec("model: {name: %q}", name).BaseRefs(stack.LLMConfig)
}

// Complete returns the text that a server generates. It retries, because gateways and kube-proxy
// learn of a ready pod a moment after Kubernetes does. For one try, use the request's Send.
func Complete(baseURL string, request stack.Completion) string {
	ginkgo.GinkgoHelper()
	var text string
	gomega.Eventually(func() (err error) {
		text, err = request.Send(background, HTTP, baseURL)
		return err
	}).WithTimeout(time.Minute).Should(gomega.Succeed())
	return text
}

// ExpectRealCompletion checks that a language model is at baseURL, by having it continue a sequence.
func ExpectRealCompletion(baseURL, model string, header ...http.Header) {
	ginkgo.GinkgoHelper()
	request := stack.Completion{Model: model, Prompt: "Monday, Tuesday, Wednesday,", MaxTokens: 3}
	if len(header) > 0 {
		request.Header = header[0]
	}
	gomega.Expect(Complete(baseURL, request)).To(gomega.HavePrefix(" Thursday"))
}
