package app

import (
	"context"
	"errors"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestAShutdownIsNoErrorButATimeoutIs(t *testing.T) {
	r := quietAtShutdown(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		<-ctx.Done()
		return reconcile.Result{}, ctx.Err()
	}))
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := r.Reconcile(stopped, reconcile.Request{}); err != nil {
		t.Errorf("a shutdown gave %v", err)
	}
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	if _, err := r.Reconcile(late, reconcile.Request{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a timeout gave %v", err)
	}
}
