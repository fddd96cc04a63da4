package baddays_test

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/internal/sizelimit"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

const (
	// atTheLimit leaves room for the entries that an object has anyway. Unit tests check the exact limit.
	atTheLimit = sizelimit.MaxValues - 300
	// mostKeys is about as many keys of a map as fit in etcd's 1.5 MiB, so the API server rejects ten times the limit.
	mostKeys = 7 * sizelimit.MaxValues
)

// A filling is a way to make an object large.
type filling struct {
	// most is ten times the limit, if the API server accepts that.
	most int
	fill func(obj *unstructured.Unstructured, count int)
}

func keysIn(path ...string) filling {
	return filling{mostKeys, func(obj *unstructured.Unstructured, count int) {
		entries, _, _ := unstructured.NestedStringMap(obj.Object, path...)
		for i := range count {
			entries[strconv.FormatInt(int64(i), 36)] = ""
		}
		Expect(unstructured.SetNestedStringMap(obj.Object, entries, path...)).To(Succeed())
	}}
}

func itemsIn(item any, path ...string) filling {
	return filling{tenTimes, func(obj *unstructured.Unstructured, count int) {
		withList(obj, slices.Repeat([]any{item}, count), path...)
	}}
}

// finalizers are the shortest entries that any kind can have, whatever its schema limits.
var finalizers = itemsIn("a/b", "metadata", "finalizers")

func (f filling) grow(obj *unstructured.Unstructured, count int) {
	GinkgoHelper()
	env.Update(obj, func() {
		f.fill(obj, count)
		dropManagers(obj)
	})
}

// dropManagers keeps the API server from recording a manager for each entry, which is slow and doubles the size.
func dropManagers(obj *unstructured.Unstructured) {
	obj.SetManagedFields([]metav1.ManagedFieldsEntry{{}})
}

// together overlaps slow requests.
func together[T any](items []T, do func(T)) {
	var all sync.WaitGroup
	for _, item := range items {
		all.Go(func() {
			defer GinkgoRecover()
			do(item)
		})
	}
	all.Wait()
}

// removeLater spares later specs the cost of large objects.
func removeLater(objects ...*unstructured.Unstructured) {
	DeferCleanup(func() {
		together(objects, func(obj *unstructured.Unstructured) {
			env.Patch(obj, "metadata: {finalizers: null}")
			env.Delete(obj)
		})
	})
}

func haveMessage(pattern string) OmegaMatcher {
	return WithTransform(func(service *unstructured.Unstructured) []any {
		conditions, _, _ := unstructured.NestedSlice(service.Object, "status", "conditions")
		return conditions
	}, ContainElement(HaveKeyWithValue("message", MatchRegexp(pattern))))
}

func naming(obj *unstructured.Unstructured) string { return obj.GetKind() + ` (\S+/)?` + obj.GetName() }

var _ = Describe("Within the chart's memory limit", badDay, func() {
	BeforeEach(needPeakMemory)
	BeforeEach(testenv.WaitForLargeObjects)

	It("each kind that a service names is used at the limit, and named in status far above it", func() {
		const pool = "spec: {selector: {matchLabels: {app: own}}, targetPorts: [{number: 8000}], endpointPickerRef: {name: picker, port: {number: 9002}}}"
		env.CreateGateway(ns, "large", testenv.GatewayAddress)
		gateway := fixture.Gateway.Named(ns, "large")
		large := func(kind fixture.Kind, content string, args ...any) *unstructured.Unstructured {
			return create(fixture.New(kind, ns, "large").Merge(content, args...))
		}
		create(fixture.New(fixture.ServiceAccount, ns, "lists-it").Merge("secrets: [{name: large}]"))
		secret := large(fixture.Secret, "stringData: {AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: key}")
		type use struct {
			filling
			named *unstructured.Unstructured
			kind  kind
			spec  string
		}
		cases := []use{
			{keysIn("data"), secret, classic, "predictor: {serviceAccountName: lists-it}"},
			{itemsIn(map[string]any{}, "imagePullSecrets"), large(fixture.ServiceAccount, "{}"), llm, "template: {serviceAccountName: large}"},
			{keysIn("data"), large(fixture.ConfigMap, "data: {epp.yaml: 'plugins: []'}"), llm, "router: {scheduler: {config: {ref: {name: large, key: epp.yaml}}}}"},
			{finalizers, gateway, llm, "router: {route: {}, gateway: {refs: [{name: large}]}}"},
			{
				finalizers, large(fixture.HTTPRoute, "spec: {parentRefs: [{namespace: %s, name: %s}]}", testenv.SystemNamespace, testenv.GatewayName),
				llm, "router: {route: {http: {refs: [{name: large}]}}}",
			},
			{itemsIn(map[string]any{}, "spec", "rules"), large(fixture.Ingress, "spec: {rules: [{}]}"), llm, "router: {ingress: {refs: [{name: large}]}}"},
			{finalizers, large(fixture.InferencePool, pool), llm, "router: {scheduler: {pool: {ref: {name: large}}}}"},
		}
		together(cases, func(c use) { c.grow(c.named, atTheLimit) })
		var services, named []*unstructured.Unstructured
		for _, c := range cases {
			named = append(named, c.named)
			services = append(services, create(c.kind.service(strings.ToLower(c.named.GetKind())).Spec(c.spec)))
		}
		removeLater(named...)
		for i, c := range cases {
			c.kind.makeReady(services[i])
			Expect(services[i]).NotTo(haveMessage(naming(c.named)))
		}
		expectMemoryWithinLimit("with named objects at the limit")
		before := env.List(fixture.Deployment, ns)

		// All at once, these could pass the API server's time limit for a write.
		for _, c := range cases {
			c.grow(c.named, c.most)
		}
		for i, c := range cases {
			Eventually(env.Object(services[i])).Should(haveMessage(naming(c.named)), c.named.GetKind())
		}
		expectMemoryWithinLimit("with oversized named objects")
		restart()
		expectMemoryWithinLimit("after a start with oversized named objects")
		for _, d := range before {
			Expect(env.Object(d.DeepCopy())()).To(And(HaveField("GetUID()", d.GetUID()), HaveField("GetGeneration()", d.GetGeneration())))
		}
	})

	It("children and pods that others have grown are managed at the limit, and children are named in status far above it", func() {
		chat, iris := llm.serve(llm.service("chat").Route()), classic.serve(classic.service("iris").Spec(classic.replicas, 1))
		cases := []struct {
			child, service *unstructured.Unstructured
			notice         string
		}{
			{fixture.Deployment.Named(ns, "iris-predictor"), iris, "ReconcileFailing"},
			{fixture.Service.Named(ns, "chat-kserve-workload-svc"), chat, "ReconcileFailing"},
			{fixture.HTTPRoute.Named(ns, "chat-kserve-route"), chat, "RouterReconcileFailing"},
		}
		// The controllers keep little of a pod's spec, but all of its labels.
		labels, d := keysIn("metadata", "labels"), classic.deployment("iris")
		pod := fixture.New(fixture.Pod, ns, "iris").Spec("containers: [{name: kserve-container, image: server}]")
		for key, value := range d.Spec.Template.Labels {
			pod.Label(key, value)
		}
		labels.grow(create(pod), atTheLimit)
		removeLater(pod.Obj())
		for _, c := range cases {
			finalizers.grow(c.child, atTheLimit)
			DeferCleanup(func() { finalizers.grow(c.child, 0) })
		}
		env.Patch(iris, "spec: {"+classic.replicas+"}", 2)
		Eventually(env.Object(d)).Should(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(2))))
		env.Patch(cases[1].child, "spec: {publishNotReadyAddresses: true}")
		env.Patch(cases[2].child, "spec: {hostnames: [edited.example.com]}")
		Eventually(env.Object(cases[1].child)).ShouldNot(HaveField("Object", HaveKeyWithValue("spec", HaveKey("publishNotReadyAddresses"))))
		Eventually(env.Object(cases[2].child)).ShouldNot(HaveField("Object", HaveKeyWithValue("spec", HaveKey("hostnames"))))

		labels.grow(fixture.Pod.Named(ns, "iris"), labels.most)
		classic.makeReady(iris)
		for _, c := range cases {
			finalizers.grow(c.child, finalizers.most)
		}
		for _, c := range cases {
			env.AwaitCondition(c.service, c.notice, "True", "TooLarge", c.child.GetKind()+" "+c.child.GetName())
		}
		expectMemoryWithinLimit("with oversized children and an oversized pod")
	})

	It("a service can refer to as many objects as the limit, and is told of ten times as many", func() {
		const limit = 1000
		together(slices.Collect(slices.Chunk(numbered(limit), limit/10)), func(batch []any) {
			for _, ref := range batch {
				env.Create(fixture.Secret.Named(ns, ref.(map[string]any)["name"].(string)))
			}
		})
		// The ServiceAccount, presets and runtimes count too.
		serviceAccount := withList(fixture.ServiceAccount.Named(ns, "many"), numbered(limit-20), "secrets")
		env.Create(serviceAccount)
		var services []*unstructured.Unstructured
		for _, k := range kinds {
			services = append(services, create(k.service("m").Spec("%s: {serviceAccountName: many}", k.podField)))
		}
		for i, k := range kinds {
			k.makeReady(services[i])
			Expect(services[i]).NotTo(haveMessage("limit of"))
		}

		env.Update(serviceAccount, func() {
			withList(serviceAccount, numbered(10*limit), "secrets")
			dropManagers(serviceAccount)
		})
		for _, service := range services {
			Eventually(env.Object(service)).Should(haveMessage("limit of 1000 other objects"))
		}
		expectMemoryWithinLimit("with many Secrets")
	})

	It("a service gets its pods with as much text and metadata as the limits allow, and is rejected with ten times the metadata", func() {
		// Random text does not shrink in the annotation that pins the template. The API server rejects ten times as much.
		var args []any
		for range 8 {
			var arg strings.Builder
			for arg.Len() < sizelimit.MaxText/8-1000 {
				arg.WriteString(rand.Text())
			}
			args = append(args, arg.String())
		}
		container := map[string]any{"name": "helper", "image": "helper", "args": args}
		together(kinds, func(k kind) {
			service := withList(k.service("m").Obj(), []any{container}, "spec", k.podField, "initContainers")
			finalizers.fill(service, atTheLimit)
			env.Create(service)
			Expect(k.deployment("m").Spec.Template.Spec.InitContainers).To(ContainElement(HaveField("Args", HaveLen(len(args)))))

			env.Update(service, func() {
				unstructured.RemoveNestedField(service.Object, "spec", k.podField, "initContainers")
				finalizers.fill(service, finalizers.most)
				dropManagers(service)
			})
			env.AwaitCondition(service, "Ready", "False", "InvalidSpec", "metadata has more than the limit")
			env.Patch(service, "metadata: {finalizers: null}")
			env.Lose(service, fixture.Deployment.Named(ns, "m"+k.suffix))
		})
		expectMemoryWithinLimit("with much text and metadata")
	})
})
