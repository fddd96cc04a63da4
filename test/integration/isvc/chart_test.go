package isvc_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = Describe("An installation with Roles only", func() {
	It("serves a model on its built-in copy of the stock runtimes", func() {
		narrow := testenv.Start(testenv.WithValues(`watchNamespaces: [team]`))
		narrow.Run(testenv.ISVCController)
		Expect(narrow.List(fixture.ClusterServingRuntime, "")).To(BeEmpty())

		service := sklearn("m").Merge(`metadata: {namespace: team}`).Obj()
		narrow.Create(service)
		d := testenv.Await[appsv1.Deployment](narrow, "team", "m-predictor")
		Expect(d.Spec.Template.Spec.Containers[0].Image).To(HavePrefix("kserve/sklearnserver:"))
		narrow.MarkAvailable(d)
		narrow.AwaitCondition(service, "Ready", "True", "")
	})
})

var _ = DescribeTable("The chart's stock objects", func(ctx SpecContext, values string, runtimes, containers int) {
	objects, err := testenv.Render(ctx, testenv.SystemNamespace, values)
	Expect(err).NotTo(HaveOccurred())
	marked := map[string]int{}
	for _, obj := range objects {
		if obj.GetLabels()["quartet.serving.kserve.io/stock"] == "true" {
			marked[obj.GetKind()]++
		}
	}
	Expect(marked["ClusterServingRuntime"]).To(Equal(runtimes))
	Expect(marked["ClusterStorageContainer"]).To(Equal(containers))
},
	Entry("are all made by default", `{}`, 14, 1),
	Entry("can leave out the runtimes", `runtimes: {create: false}`, 0, 1),
	Entry("can leave out the storage container", `storageContainer: {create: false}`, 14, 0),
	Entry("go with their controller", `isvcController: {enabled: false}`, 0, 0),
)
