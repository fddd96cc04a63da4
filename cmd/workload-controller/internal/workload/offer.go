package workload

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/llmstatus"
)

// This file has the model names and the scheme that the pods serve. The Service and router-controller follow
// those, since a change reaches the pods only with a rollout, which can be held, fail or be rolled back.

const (
	schemeHTTP  = "http"
	schemeHTTPS = "https"
)

// askedOffer is what pods would serve that were rendered now.
func (o *Observed) askedOffer() history.Offer {
	offer := history.Offer{Models: o.Service.ModelNames(), Scheme: schemeHTTP}
	if o.Config.Ingress.EnableLLMInferenceServiceTLS {
		offer.Scheme = schemeHTTPS
	}
	return offer
}

// reportedOffer is what the status says of the pods.
func (r renderer) reportedOffer() history.Offer {
	stored := r.Previous.Annotations
	offer := history.Offer{Scheme: stored[llmstatus.SchemeKey]}
	if model := stored[history.ModelKey]; model != "" {
		var adapters []string
		if json.Unmarshal([]byte(stored[history.AdaptersKey]), &adapters) != nil {
			// Earlier releases leave the list out if it is the spec's.
			adapters = r.Service.ModelNames()[1:]
		}
		offer.Models = append([]string{model}, adapters...)
	}
	// These count if the workload is inherited, or the status was lost.
	if live := r.liveService(); live != nil && slices.ContainsFunc(live.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == schemeHTTPS }) {
		return offer.Or(history.Offer{Scheme: schemeHTTPS})
	}
	return offer.Or(history.Offer{Scheme: schemeHTTP})
}

// splitsScheme reports whether the tenant has asked for new pods of one side, which get another scheme, while the
// other side's update is held. The decode pods could then not reach the prefill pods.
func (r renderer) splitsScheme() bool {
	held := func(w planned) bool { return len(w.Pending) > 0 }
	asked := func(w planned) bool {
		// Nothing else replaces a template that has served.
		return !w.held() && slices.ContainsFunc(variants, func(s variant) bool {
			served := r.Previous.Annotations[health.ModelServed.Key(s.suffix)]
			return s.prefill == w.prefill && r.liveWorkload(s) != nil && !slices.Contains([]string{"", pinrecord.ScaledToZero, w.Proven}, served)
		})
	}
	return slices.ContainsFunc(r.plan.workloads, held) && slices.ContainsFunc(r.plan.workloads, asked) && r.askedOffer().Scheme != r.reportedOffer().Scheme
}

// reportModels tells router-controller the names that the pods answer to.
func (r reporter) reportModels(plan *rolling.Plan, failure error) {
	if r.Stopped {
		// No pod serves any, so the routes of a resumed service start with the spec's.
		defer delete(r.out.Annotations, history.AdaptersKey)
	}
	// A child that is written after the workloads can be rejected while they roll out.
	rolledOut := plan != nil && plan.Condition.Status == metav1.ConditionTrue &&
		!slices.ContainsFunc(r.plan.workloads, func(w planned) bool { return w.blocked != nil })
	if failure != nil && !rolledOut && r.out.Annotations[history.ModelKey] != "" {
		// The old pods still serve, so the stored names still hold.
		return
	}
	if r.Service == nil {
		return
	}
	models := r.Service.ModelNames()
	if plan != nil {
		models = plan.Offer.Models
	}
	adapters, _ := json.Marshal(models[1:]) // Strings always encode.
	r.out.Annotations[history.ModelKey], r.out.Annotations[history.AdaptersKey] = models[0], string(adapters)
}
