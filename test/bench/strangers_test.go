package bench_test

import (
	"context"

	"github.com/quartet-serving/quartet/test/bench/fleet"
)

// strangerBytes is the payload of an unrelated object.
const strangerBytes = 1024

// measureStrangers compares the peak memory of controllers that serve a fleet in an otherwise empty
// cluster with their peak after unrelated objects arrive, and with that of a start among those.
func measureStrangers(ctx context.Context, kinds []fleet.Kind, size int) {
	progress("unrelated objects: bringing up %d services of each kind", size)
	r := newRig()
	var f *fleet.Fleet
	for _, kind := range kinds {
		r.run(kind.Components...)
		f = fleet.New(r.Env, kind, kind.Name, size)
		r.bringUp(ctx, f)
	}
	r.stop()
	r.start()
	result := &strangersResult{OfEachKind: *strangers, Services: size, WithoutMiB: r.each((*process).peakMiB)}

	progress("creating %d each of Secrets, ConfigMaps, Deployments and Pods", *strangers)
	f.CreateStrangers(ctx, *strangers, strangerBytes)
	r.awaitQuiet(nil)
	result.ArrivedMiB = r.each((*process).peakMiB)
	r.stop()
	r.start()
	result.RestartedMiB = r.each((*process).peakMiB)
	results.Strangers = result
}
