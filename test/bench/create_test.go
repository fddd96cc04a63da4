package bench_test

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/bench/fleet"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// bareWorkers equals a controller's default for --workers.
const bareWorkers = 8

// Two variants of fleet.LLM have names of their own.
const withPresets, crowded = "llm-presets", "llm-crowded"

// largeLimits are what docs/operations.md advises for a large fleet.
const largeLimits = `
workloadController: {resources: {limits: {memory: 1Gi}}}
routerController: {resources: {limits: {memory: 1Gi}}}
poolMigrator: {resources: {limits: {memory: 1Gi}}}`

// presets replace the built-in ones that the fleet uses, as KServe's do after a takeover.
//
//go:embed testdata/presets.yaml
var presets string

func measureFleet(ctx context.Context, kind fleet.Kind, size int, change, stop bool) {
	progress("%d %s services: starting", size, kind.Name)
	var options []testenv.Option
	if kind.Name == crowded {
		options = append(options, testenv.WithValues(largeLimits))
	}
	r := newRig(options...)
	if kind.Name == withPresets {
		configs, err := fixture.Parse(presets)
		Expect(err).NotTo(HaveOccurred())
		for _, config := range configs {
			config.SetNamespace(testenv.SystemNamespace)
			r.Create(config)
		}
	}
	r.run(kind.Components...)
	f := fleet.New(r.Env, kind, "fleet", size)
	result := &fleetResult{Kind: kind.Name, Services: size, Crowded: kind.Crowded}

	finishProfiles := r.startProfiles(ctx, fmt.Sprintf("%s-%d", kind.Name, size))
	start, cpu, reconciles := time.Now(), r.each((*process).cpuSeconds), r.each((*process).reconciles)
	progress("creating")
	before := readUsage()
	children, took := r.create(ctx, f)
	after := readUsage()
	result.OthersCPU, result.ServerCPUSeconds = after.othersSince(before), after.apiServers-before.apiServers
	progress("quiet after %.1f s; reporting the children healthy", took.Seconds())
	reported := time.Now()
	f.ReportHealthy(ctx, children)
	result.ReadySeconds = r.awaitQuiet(f.CheckReady).Sub(reported).Seconds()
	requests := r.audit.since(start)
	result.Children, result.QuietSeconds, result.Requests, result.RequestsByKind = len(children), took.Seconds(), len(requests), tally(requests)
	result.CPUSeconds, result.Reconciles = r.each((*process).cpuSeconds).minus(cpu), r.each((*process).reconciles).minus(reconciles)
	result.PeakMiB = r.each((*process).peakMiB)
	finishProfiles()

	progress("Ready; timing a bare client")
	r.stop()
	result.BareSeconds = timeBareClient(ctx, r, f, children).Seconds()

	progress("restarting")
	start = time.Now()
	r.start()
	requests = r.audit.since(start)
	result.Restart = restartResult{
		Requests: len(requests), Writes: count(requests, testenv.Request.IsWrite), RequestsByKind: tally(requests),
		CPUSeconds: r.each((*process).cpuSeconds), PeakMiB: r.each((*process).peakMiB),
	}
	results.put(result)

	if change {
		result.Changes = measureChanges(ctx, r, kind)
	}
	if stop {
		defer r.startProfiles(ctx, fmt.Sprintf("%s-%d-stop", kind.Name, size))()
		result.Stops = measureStops(ctx, r, f)
	}
}

// timeBareClient creates a copy of each child, with no controller running. The copies get other
// labels, so that the controllers do not cache them afterwards.
func timeBareClient(ctx context.Context, r *rig, f *fleet.Fleet, children []unstructured.Unstructured) time.Duration {
	fleet.New(r.Env, f.Kind, "bare-fleet", f.Size)
	copies := make([]client.Object, len(children))
	for i := range children {
		copies[i] = bareCopy(r.Client.Scheme(), children[i].DeepCopy())
	}
	start := time.Now()
	fleet.Each(len(copies), bareWorkers, func(i int) error { return r.Client.Create(ctx, copies[i]) })
	return time.Since(start)
}

func bareCopy(scheme *runtime.Scheme, child *unstructured.Unstructured) client.Object {
	if child.GetNamespace() == "" {
		child.SetName("bare-" + child.GetName())
	} else {
		child.SetNamespace("bare-" + child.GetNamespace())
	}
	labels := map[string]string{}
	for key, value := range child.GetLabels() {
		labels[key+"-bare"] = value
	}
	child.SetLabels(labels)
	child.SetResourceVersion("")
	child.SetUID("")
	child.SetManagedFields(nil)
	delete(child.Object, "status")

	// A typed object of a built-in kind travels as protobuf, as the controllers' do.
	typed, err := scheme.New(child.GroupVersionKind())
	if err != nil {
		return child
	}
	Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(child.Object, typed)).To(Succeed())
	if service, ok := typed.(*corev1.Service); ok && service.Spec.ClusterIP != corev1.ClusterIPNone {
		service.Spec.ClusterIP, service.Spec.ClusterIPs = "", nil
	}
	return typed.(client.Object)
}
