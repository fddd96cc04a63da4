package fleet

import (
	"context"
	"fmt"
	"strings"

	"github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// CreateStrangers puts count each of Secrets, ConfigMaps, Deployments and Pods into the fleet's
// namespaces. No service has anything to do with them, and each carries so many bytes.
func (f *Fleet) CreateStrangers(ctx context.Context, count, bytes int) {
	ginkgo.GinkgoHelper()
	payload := strings.Repeat("x", bytes)
	labels := map[string]string{"app": "stranger"}
	pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.com/stranger:1", Args: []string{payload}}}}
	Each(count, 2*Creators, func(i int) error {
		meta := metav1.ObjectMeta{Namespace: f.Key(i % f.Size).Namespace, Name: fmt.Sprintf("stranger-%d", i), Labels: labels}
		for _, obj := range []client.Object{
			&corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"payload": payload}},
			&corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"payload": payload}},
			&corev1.Pod{ObjectMeta: meta, Spec: pod},
			&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
				Selector: &metav1.LabelSelector{MatchLabels: labels},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
			}},
		} {
			// The reply is decoded into the object, which must not share its maps.
			if err := f.env.Client.Create(ctx, obj.DeepCopyObject().(client.Object)); err != nil {
				return err
			}
		}
		return nil
	})
}
