package cluster

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestAWaitOutlastsSomeErrorsOfTheAPIServer(t *testing.T) {
	busy := fmt.Errorf("read: %w", apierrors.NewInternalError(errors.New("leader changed")))
	gone := apierrors.NewNotFound(schema.GroupResource{}, "chat")
	for name, c := range map[string]struct {
		err, want error
		times     int
	}{
		"a moment's":     {busy, nil, 2},
		"one that lasts": {busy, busy, retries + 1},
		"any other":      {gone, gone, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			err := new(Cluster).Until(t.Context(), nil, func(context.Context) (bool, error) {
				if c.times--; c.times >= 0 {
					return false, c.err
				}
				return true, nil
			})
			if !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		})
	}
}
