package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/plan"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/storage"
)

// CanaryRuntimesKey in status.annotations lists the canaries' runtimes as Kind/name. They have no
// field, and a change to one must wake the service.
const CanaryRuntimesKey = names.Prefix + "canary-runtimes"

// Notices are what there is to say of a service that renders, whatever the state of its pods.
func Notices(o *plan.Observed, p *plan.Plan) (notices []api.Condition) {
	var faults, pullers []string
	for _, part := range o.Parts {
		if part.Choice != nil {
			faults = append(faults, part.Choice.Faults...)
		}
		if part.WantsPuller() {
			pullers = append(pullers, part.Component.Path.String())
		}
	}
	if len(p.Ignored) > 0 {
		notices = append(notices, status.Notice(FieldsIgnored, "NoEffect", strings.Join(p.Ignored, ". ")))
	}
	if slices.Sort(faults); len(faults) > 0 {
		notices = append(notices, status.Notice(RuntimeWarning, "RuntimeBreaksRules", strings.Join(slices.Compact(faults), ". ")))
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
		r.set(status.Notice(UpdatePending, "UpdateHeld", message))
	}

	records := map[string]string{}
	for name, proven := range r.Plan.Proven {
		records[plan.ProvenPrefix+name] = proven
	}
	r.out.ServingRuntimeName, r.out.ClusterServingRuntimeName = "", ""
	var canaryRuntimes []string
	for _, part := range r.Parts {
		switch runtime := part.Runtime; {
		case runtime == nil:
		case part.Component.Canary != nil:
			canaryRuntimes = append(canaryRuntimes, runtime.Kind()+"/"+runtime.Name)
		case runtime.Cluster:
			r.out.ClusterServingRuntimeName = runtime.Name
		default:
			r.out.ServingRuntimeName = runtime.Name
		}
		image := slices.ContainsFunc(part.Storage.Request.Sources, func(s storage.Source) bool { return strings.HasPrefix(s.URI, storage.SchemeOCI) })
		if reason, message := storage.ImageVolumeWarning(r.Config, r.ServerVersion); image && reason != "" {
			r.set(status.False(OciImageVolumeCompatible, reason, message))
		}
	}
	records[CanaryRuntimesKey] = strings.Join(canaryRuntimes, ",")
	r.setAnnotations(func(key string) bool { return strings.HasPrefix(key, names.Prefix) }, records)
}
