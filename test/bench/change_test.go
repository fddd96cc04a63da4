package bench_test

import (
	"context"
	"fmt"
	"time"

	"github.com/quartet-serving/quartet/test/bench/fleet"
	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// users is how many services use what is changed.
const users = fleet.PerNamespace

// measureChanges adds a few services with a Gateway, preset or runtime of their own to a running
// fleet, and changes each of those once.
func measureChanges(ctx context.Context, r *rig, kind fleet.Kind) []changeResult {
	progress("changing what %d more services use", users)
	if kind.Name == fleet.Classic.Name {
		runtime := fixture.New(fixture.ClusterServingRuntime, "", "special").Spec(`
			supportedModelFormats: [{name: sklearn}]
			containers: [{name: kserve-container, image: "example.com/server:1"}]
		`).Obj()
		r.Create(runtime)
		f := r.addUsers(ctx, kind, `predictor: {model: {runtime: special}}`)
		return []changeResult{r.measureChange(f, "runtime", func() {
			r.Patch(runtime, `spec: {containers: [{name: kserve-container, image: "example.com/server:2"}]}`)
		})}
	}
	gateway := r.CreateGateway(testenv.SystemNamespace, "special", "one.example.com")
	// A service that asks for tracing gets this preset, and no other service does.
	preset := fixture.LLMConfig(testenv.SystemNamespace, "kserve-config-llm-tracing").Spec(`tracing: {exporterEndpoint: "http://one.example.com:4317"}`).Obj()
	r.Create(preset)
	f := r.addUsers(ctx, kind, fmt.Sprintf(`{tracing: {}, router: {gateway: {refs: [{name: special, namespace: %s}]}}}`, testenv.SystemNamespace))
	return []changeResult{
		r.measureChange(f, "Gateway", func() { r.ProgramGateway(gateway, "two.example.com") }),
		r.measureChange(f, "preset", func() { r.Patch(preset, `spec: {tracing: {exporterEndpoint: "http://two.example.com:4317"}}`) }),
	}
}

func (r *rig) addUsers(ctx context.Context, kind fleet.Kind, spec string) *fleet.Fleet {
	plain := kind.Service
	kind.Service = func(namespace, name string) *fixture.Builder { return plain(namespace, name).Spec(spec) }
	f := fleet.New(r.Env, kind, "users", users)
	children, _ := r.create(ctx, f)
	f.ReportHealthy(ctx, children)
	r.awaitQuiet(nil)
	return f
}

func (r *rig) measureChange(f *fleet.Fleet, what string, change func()) changeResult {
	start, reconciles := time.Now(), r.each((*process).reconciles)
	change()
	r.awaitQuiet(func() error {
		if len(r.audit.since(start)) == 0 {
			return fmt.Errorf("the change to the %s has had no effect", what)
		}
		return nil
	})
	requests := r.audit.since(start)
	return changeResult{
		What: what, Users: f.Size, Reconciles: r.each((*process).reconciles).minus(reconciles).sum(), Requests: len(requests),
		RequestsForOthers: count(requests, func(r testenv.Request) bool { return !f.Holds(r.Namespace) && r.Namespace != testenv.SystemNamespace }),
	}
}
