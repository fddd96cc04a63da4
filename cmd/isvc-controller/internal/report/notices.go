package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/plan"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/imagevolume"
	"github.com/quartet-serving/quartet/internal/podinputs"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/status"
)

// OtherRuntimesKey in status.annotations lists, as Kind/name, the runtimes of canaries and one that the
// predictor is yet to move to. They have no field, and a change to one must enqueue the service.
const OtherRuntimesKey = names.Prefix + "other-runtimes"

// Notices returns the notices of a service that renders, which do not depend on its pods.
func Notices(o *plan.Observed, p *plan.Plan) (notices []api.Condition) {
	var warnings, pullers []string
	for _, part := range o.Parts {
		if part.Choice != nil {
			warnings = append(warnings, part.Choice.Errors...)
		}
		if part.Err == nil && part.WantsPuller() {
			pullers = append(pullers, part.Component.Path.String())
		}
	}
	if len(p.Ignored) > 0 {
		notices = append(notices, status.Notice(FieldsIgnored, reasons.NoEffect, strings.Join(p.Ignored, ". ")))
	}
	if slices.Sort(warnings); len(warnings) > 0 {
		notices = append(notices, status.Notice(RuntimeWarning, reasons.RuntimeBreaksRules, strings.Join(slices.Compact(warnings), ". ")))
	}
	if notice := p.Downloads.Notice(); notice != nil {
		notices = append(notices, *notice)
	}
	if len(pullers) > 0 {
		notices = append(notices, status.Notice(MultiModelUnsupported, "NoModelPuller", fmt.Sprintf(
			"%s would get its models from TrainedModels, which Quartet does not load; unless the server fetches its own, set storageUri", strings.Join(pullers, ", "))))
	}
	return notices
}

func (r *reporter) reportPlan() {
	for _, notice := range Notices(r.Observed, r.Plan) {
		r.set(notice)
	}
	if message := pin.Describe(r.Plan.Pending); message != "" {
		r.set(status.Notice(UpdatePending, reasons.UpdateHeld, message))
	} else if r.Plan.Partial {
		r.keep(UpdatePending)
	}
	r.reportMissing()

	records := map[string]string{OtherRuntimesKey: strings.Join(r.reportRuntimes(), ","), plan.RetiringKey: r.Plan.RetiringSince}
	if _, unwritten := errors.AsType[*children.Error](r.Failure); unwritten && r.Previous.Annotations[plan.RetiringKey] == "" {
		// The wait does not start yet, because the routes may still lead to what is being removed.
		records[plan.RetiringKey] = ""
	}
	if unnamed := r.Service.UnnamedPredictor(); r.Plan.Address != unnamed || r.Service.Predictor().Name != unnamed {
		records[plan.AddressKey] = r.Plan.Address
	}
	for name, served := range r.Plan.Served {
		if r.Failure != nil {
			// The new template may not have been written, so keep the record of the old one.
			served = cmp.Or(served, r.Previous.Annotations[health.ComponentServed.Key(name)])
		}
		records[health.ComponentServed.Key(name)] = served
	}
	r.setAnnotations(func(key string) bool {
		return key == plan.AddressKey || (strings.HasPrefix(key, names.Prefix) && !slices.Contains(routeRecords, key))
	}, records)

	for _, part := range r.Parts {
		// A pod that has been ready shows that the cluster mounts image volumes.
		works := r.Plan.Served[part.Component.Name] != ""
		for _, source := range part.Storage.Request.Sources {
			if reason, message := imagevolume.Warning(r.Config, r.ServerVersion, source.URI); reason != "" && !works {
				r.set(status.False(OciImageVolumeCompatible, reason, message))
			}
		}
	}
}

func (r *reporter) reportMissing() {
	var messages []string
	for _, cause := range slices.Compact(slices.Clone(r.Plan.Unusable)) {
		messages = append(messages, cause+". The pods stay as they are until then")
	}
	if missing := podinputs.Describe(r.Plan.Missing...); missing != nil {
		messages = append(messages, missing.Message)
	}
	if len(messages) > 0 {
		r.set(status.Notice(InputMissing, reasons.InputMissing, strings.Join(messages, ". ")))
	}
}

// reportRuntimes names the runtime that the predictor's Deployment runs, which is not the chosen one
// while the move is held or rejected. It returns the others that matter to the service.
func (r *reporter) reportRuntimes() (others []string) {
	// While the runtime is missing, status may be the only record of which one the pods were made from.
	if predictor := r.Parts[0]; predictor.Runtime != nil || predictor.Component.Model == nil {
		r.out.ServingRuntimeName, r.out.ClusterServingRuntimeName = "", ""
	}
	key := func(runtime *runtimes.Runtime) string { return runtime.Kind() + "/" + runtime.Name }
	var named string
	for _, part := range r.Parts {
		if part.Runtime == nil {
			continue
		}
		running := part.Runtime
		if d := r.Deployment(part.Component.Name); d != nil {
			running = cmp.Or(runtimes.Recall(d.Annotations), part.Choice).Runtime
		}
		others = append(others, key(running), key(part.Runtime))
		switch {
		case part.Component.Canary != nil:
		case running.Cluster:
			named, r.out.ClusterServingRuntimeName = key(running), running.Name
		default:
			named, r.out.ServingRuntimeName = key(running), running.Name
		}
	}
	slices.Sort(others)
	return slices.DeleteFunc(slices.Compact(others), func(other string) bool { return other == named })
}
