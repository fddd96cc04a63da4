package requests_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/test/fixture"
)

var _ = Describe("A sleeping predictor that is renamed", func() {
	asleep := func(ctx context.Context, name string) (*unstructured.Unstructured, *model) {
		GinkgoHelper()
		service := create(isvc("m").Annotation(classKey, "requests").Annotation(knative+"window", "6s").Spec("predictor: {name: %s, minReplicas: 0}", name))
		predictor := fixture.Deployment.Named(ns, "m-"+name+"-predictor")
		m := run(ctx, predictor, names.Child(predictor.GetName(), "-activator"), plain)
		m.awaitSleep()
		env.AwaitCondition(service, "Asleep", "True", "Asleep")
		return service, m
	}

	It("keeps its activator until the new one takes requests, also if its name had to be shortened", func(ctx SpecContext) {
		service, old := asleep(ctx, strings.Repeat("a", 45))
		env.Patch(service, "spec: {predictor: {name: b}}")
		env.Await(fixture.Deployment.Named(ns, "m-b-predictor"))
		classic.AwaitIdle()
		Expect([]client.Object{old.workload, old.Deployment, fixture.PodDisruptionBudget.Named(ns, old.Deployment.Name)}).To(HaveEach(Satisfy(env.Exists)))

		runDeployment(ctx, "m-b-predictor", plain)
		env.AwaitGone(old.workload, old.Deployment)
	})

	It("is removed at once if the new one is to have no replicas", func(ctx SpecContext) {
		service, old := asleep(ctx, "a")
		env.Patch(service, "{metadata: {annotations: {%s: none}}, spec: {predictor: {name: b}}}", classKey)
		env.MarkAvailable(fixture.Deployment.Named(ns, "m-b-predictor"))
		env.AwaitGone(old.workload, old.Deployment)
	})
})
