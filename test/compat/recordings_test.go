//go:build compat

package compat

import (
	"context"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// childKinds are searched for children, recorded or not.
var childKinds = []fixture.Kind{
	fixture.Deployment, fixture.LeaderWorkerSet, fixture.Service, fixture.Secret, fixture.ConfigMap,
	fixture.ServiceAccount, fixture.Role, fixture.RoleBinding, fixture.Lease, fixture.HorizontalPodAutoscaler, fixture.ScaledObject,
	fixture.Ingress, fixture.HTTPRoute, fixture.InferencePool, fixture.InferencePoolV1Alpha2, fixture.OpenTelemetryCollector,
}

// To run one case: go test -tags compat ./test/compat -ginkgo.focus 'recording llm-scheduler$'
var _ = Describe("Quartet", Ordered, ContinueOnFailure, func() {
	uncompared, needed := sets.New(recordingNames("*")...), sets.New[string]()
	BeforeAll(func() { env.CreateDefaultGateway() })

	describeFamily := func(text, pattern string, components ...testenv.Component) {
		Context(text, func() {
			var processes []*testenv.Process
			BeforeAll(func() {
				for _, component := range components {
					processes = append(processes, env.Run(component))
				}
			})
			for _, name := range recordingNames(pattern) {
				It("matches the recording "+name, func() {
					r := loadRecording(name)
					differences := compareObjects(r.objects(), replay(r, processes))
					uncompared.Delete(name)
					var unintended []string
					for _, d := range differences {
						if i := slices.IndexFunc(intendedDifferences, func(entry intended) bool { return entry.covers(d) }); i >= 0 {
							needed.Insert(intendedDifferences[i].String())
						} else {
							unintended = append(unintended, d.String())
						}
					}
					if len(unintended) > 0 {
						Fail(fmt.Sprintf("%s differs from KServe in ways that are not listed as intended:\n\n%s", name, strings.Join(unintended, "\n")))
					}
				})
			}
		})
	}
	describeFamily("for an LLMInferenceService", "llm-*", testenv.WorkloadController, testenv.RouterController, testenv.PoolMigrator)
	describeFamily("for an InferenceService", "isvc-*", testenv.ISVCController)

	It("needs each of its intended differences", func() {
		if all, _ := GinkgoConfiguration(); len(all.FocusStrings)+len(all.SkipStrings) > 0 && uncompared.Len() > 0 {
			Skip("only some of the recordings were compared")
		}
		Expect(sets.List(uncompared)).To(BeEmpty(), "these recordings were not compared")
		var stale []string
		for _, entry := range intendedDifferences {
			if !needed.Has(entry.String()) {
				stale = append(stale, entry.String())
			}
		}
		Expect(stale).To(BeEmpty(), "no recording shows these; remove them")
	})
})

func (r recording) objects() []*unstructured.Unstructured {
	return slices.Concat([]*unstructured.Unstructured{r.service}, r.children, r.pods)
}

// replay applies a recording's input and reports every child healthy, as was done for KServe. It
// returns what Quartet made, in the recording's terms.
func replay(r recording, processes []*testenv.Process) []*unstructured.Unstructured {
	GinkgoHelper()
	env.Apply(env.Namespace(r.name), r.input)
	service := fixture.Kind{APIVersion: r.service.GetAPIVersion(), Name: r.service.GetKind()}.Named(r.name, r.service.GetName())
	env.AwaitCondition(service, "Ready", "", "")

	// Some children come only once others are healthy.
	var children []*unstructured.Unstructured
	reported := sets.New[string]()
	Eventually(func() (news []string) {
		testenv.AwaitIdle(processes...)
		children = childrenOf(service)
		for _, child := range children {
			if version := fmt.Sprint(child.GetUID(), child.GetGeneration()); !reported.Has(version) {
				reported.Insert(version)
				reportHealthy(child.DeepCopy())
				news = append(news, label(child))
			}
		}
		return news
	}).Should(BeEmpty(), "these children keep changing")

	env.Get(service)
	made := append([]*unstructured.Unstructured{service}, children...)
	for _, child := range children {
		if len(r.pods) > 0 && child.GetKind() == "Deployment" {
			made = append(made, podOf(child))
		}
	}
	return made
}

func childrenOf(service client.Object) []*unstructured.Unstructured {
	GinkgoHelper()
	var children []*unstructured.Unstructured
	for _, kind := range childKinds {
		for _, obj := range env.List(kind, service.GetNamespace()) {
			if metav1.IsControlledBy(&obj, service) {
				children = append(children, &obj)
			}
		}
	}
	return children
}

func reportHealthy(child *unstructured.Unstructured) {
	GinkgoHelper()
	switch child.GetKind() {
	case "Deployment", "LeaderWorkerSet":
		env.MarkAvailable(child)
	case "HTTPRoute", "InferencePool":
		env.Accept(child)
	}
}

// podOf has the API server add to a Deployment's template what it adds to every pod. No webhook runs.
func podOf(deployment *unstructured.Unstructured) *unstructured.Unstructured {
	GinkgoHelper()
	template, _, err := unstructured.NestedMap(deployment.Object, "spec", "template")
	Expect(err).NotTo(HaveOccurred())
	pod := &unstructured.Unstructured{Object: template}
	pod.SetAPIVersion("v1")
	pod.SetKind("Pod")
	pod.SetNamespace(deployment.GetNamespace())
	pod.SetName(deployment.GetName())
	Expect(env.Client.Create(context.Background(), pod, client.DryRunAll)).To(Succeed())
	return pod
}
