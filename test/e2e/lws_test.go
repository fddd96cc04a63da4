//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/test/e2e/harness"
	"github.com/quartet-serving/quartet/test/fixture"
)

// awaitLWS waits for the LeaderWorkerSet controller, and keeps its status current for the rest of the spec.
func awaitLWS() {
	GinkgoHelper()
	harness.AwaitCondition(fixture.Deployment.Named("lws-system", "lws-controller-manager"), "Available", "True", "")
	ctx, cancel := context.WithCancel(context.Background())
	DeferCleanup(cancel)
	go wait.UntilWithContext(ctx, resyncLWS, 20*time.Second)
}

// resyncLWS makes that controller reconcile. It counts ready groups from its cache of pods, but only when a
// StatefulSet changes, so its status stays behind for good if that cache was a moment late.
func resyncLWS(ctx context.Context) {
	var sets appsv1.StatefulSetList
	// After an error, the next call does the same.
	_ = harness.Client.List(ctx, &sets, client.HasLabels{lwsv1.SetNameLabelKey})
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"annotations": {"example.com/resync": "%d"}}}`, time.Now().Unix()))
	for i := range sets.Items {
		_ = harness.Client.Patch(ctx, &sets.Items[i], patch)
	}
}
