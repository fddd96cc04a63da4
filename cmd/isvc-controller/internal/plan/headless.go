package plan

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/network"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/pin"
)

// findPredictorHost settles how the other components call the predictor, which their templates depend on.
func (r *renderer) findPredictorHost(p *pinned) error {
	service, err := r.service(p)
	if err != nil {
		return err
	}
	isRendered := service.UID == "" && !network.IsPlaceholder(service)
	service = service.DeepCopy()
	if service.Name = r.Address; isRendered {
		r.holdClusterIP(service)
		r.clusterIP = &service.Spec.ClusterIP
	}
	r.predictorHost = network.PredictorHost(service)
	// The callers move to a new port after the Service has. While the pods' port is not known, a wrong guess would restart them.
	if (network.Headless(service) || network.IsPlaceholder(service)) && (r.frozen[p.Component.Name] || r.callersWait(p.Component, service)) {
		r.predictorHost = cmp.Or(r.calledHost(service), r.predictorHost)
	}
	return nil
}

// holdClusterIP keeps the predictor's Service headless, or not, for as long as a transformer or an
// explainer may not restart. They call port 80 of a cluster IP but the pods' own port without one, so
// the Service and all of its callers can only change together.
func (r *renderer) holdClusterIP(want *corev1.Service) {
	callers := r.callers()
	headless := network.Headless(want)
	if len(callers) == 0 || r.runsHeadless(want) == headless {
		return
	}
	held, change := want.DeepCopy(), "clusterIP (removed)"
	if held.Spec.ClusterIP = ""; !headless {
		held.Spec.ClusterIP, change = corev1.ClusterIPNone, "clusterIP (added)"
	}
	for _, caller := range callers {
		if !r.mayFollow(caller, network.PredictorHost(held), network.PredictorHost(want)) {
			want.Spec.ClusterIP = held.Spec.ClusterIP
			r.Pending["Service "+want.Name] = []string{change, "and with it the --predictor_host of its callers"}
			return
		}
	}
}

// callers returns the transformer and the explainer, as far as they run.
func (r *renderer) callers() []Part {
	return slices.DeleteFunc(slices.Clone(r.Parts), func(part Part) bool {
		return part.Component.Type == v1beta1.PredictorComponent || r.Deployment(part.Component.Name) == nil
	})
}

// calledHost returns the host by which the callers know a Service, or the empty string.
func (r *renderer) calledHost(service *corev1.Service) string {
	for _, caller := range r.callers() {
		host := pods.FlagValue(&r.Deployment(caller.Component.Name).Spec.Template.Spec, pods.PredictorHostFlag)
		if name, _, _ := strings.Cut(host, ":"); name == service.Name+"."+service.Namespace {
			return host
		}
	}
	return ""
}

// runsHeadless asks the callers if the Service has gone, so that it comes back as they know it.
func (r *renderer) runsHeadless(want *corev1.Service) bool {
	if live := children.Get[corev1.Service](r.Live.Children, want.Name); live != nil {
		return network.Headless(live)
	}
	if host := r.calledHost(want); host != "" {
		return strings.Contains(host, ":")
	}
	return network.Headless(want)
}

// mayFollow reports whether the pin would let a new host through, were it a platform's change like any other.
func (r *renderer) mayFollow(caller Part, from, to string) bool {
	if caller.Err != nil {
		return false
	}
	caller.PredictorHost = to
	trial, err := pods.Render(caller.Input)
	if err != nil {
		// The caller's own turn reports it.
		return false
	}
	caller.PredictorHost = from
	name := trial.Main.Name
	return len(pin.Deployment(trial.Main, r.Deployment(name), r.inputsOf(name, trial, r.inputs(caller, trial))).Pending) == 0
}
