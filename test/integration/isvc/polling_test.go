package isvc_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/test/testenv"
)

var _ = DescribeTable("A service is polled at growing intervals",
	func(arrange func()) {
		// The services of other specs would add their own polls to the count.
		controller.Stop()
		DeferCleanup(controller.Start)
		alone := env.Run(testenv.ISVCController, "--leader-elect=false", "--watch-namespaces="+ns)

		arrange()
		alone.AwaitIdle()
		before := alone.Reconciles()
		polls := func() int { return alone.Reconciles() - before }
		Eventually(polls).WithTimeout(time.Minute).Should(BeNumerically(">=", 2))
		before = alone.Reconciles()
		Consistently(polls).WithTimeout(7 * time.Second).Should(BeZero())
	},
	Entry("while a pod stays unready", func() {
		serve(custom("m", ""))
		d := deployment("m-predictor")
		env.UpdateStatus(d, func() { d.Status.Replicas, d.Status.UnavailableReplicas = 2, 1 })
	}),
	Entry("while its activator has no ready pod", func() {
		serve(custom("m", "").Annotation(classAnnotation, "requests"))
	}),
)
