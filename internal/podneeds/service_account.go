package podneeds

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/watch"
)

// ServiceAccount reads the one that the pod spec at field names. An empty name means "default". Only that
// one may be missing, since Kubernetes creates it, and the result is then nil.
func ServiceAccount(ctx context.Context, reader client.Reader, namespace, field, name string) (*corev1.ServiceAccount, error) {
	name = cmp.Or(name, "default")
	serviceAccount, err := watch.Find[corev1.ServiceAccount](ctx, reader, namespace, name)
	switch {
	case err != nil:
		return nil, fmt.Errorf("read ServiceAccount %s/%s: %w", namespace, name, err)
	case serviceAccount == nil && name != "default":
		return nil, problem.New(reasons.ServiceAccountNotFound,
			"%s.serviceAccountName: no ServiceAccount %.300q exists in namespace %s; create it, or correct the name", field, name, namespace)
	}
	return serviceAccount, nil
}
