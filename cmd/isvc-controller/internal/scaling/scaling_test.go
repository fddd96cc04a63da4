package scaling

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/internal/keda"
)

func TestARaisedMinimumTakesTheMaximumWithIt(t *testing.T) {
	g, hpa := NewWithT(t), Input{Component: &isvc.Component{}}.autoscaler(3, 3, nil)
	scaledObject, err := keda.ScaledObject(metav1.ObjectMeta{}, keda.Spec{MinReplicaCount: 0, MaxReplicaCount: 3})
	g.Expect(err).NotTo(HaveOccurred())
	RaiseMinimum(hpa, 4)
	RaiseMinimum(scaledObject, 4)
	g.Expect([]int32{*hpa.Spec.MinReplicas, hpa.Spec.MaxReplicas}).To(Equal([]int32{4, 4}))
	g.Expect(scaledObject.Object["spec"]).To(And(HaveKeyWithValue("minReplicaCount", int64(4)), HaveKeyWithValue("maxReplicaCount", int64(4))))
}
