package controller

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/status"
)

// withServedNames returns the service with the model and adapter names that its pods answer to. While a
// rename has not rolled out, or after it was rolled back, those are not the spec's.
func withServedNames(s *llm.Service) *llm.Service {
	model, packed := s.Status.Annotations[history.ModelKey], s.Status.Annotations[history.AdaptersKey]
	if model == "" {
		return s
	}
	served := *s
	served.Spec.Model.Name = &model
	if model != s.ModelName() && s.ManagesRoute() && s.Spec.Router.Route.HTTP != nil && s.Spec.Router.Route.HTTP.Spec != nil {
		served.Spec.Router = s.Spec.Router.DeepCopy()
		for _, rule := range served.Spec.Router.Route.HTTP.Spec.Rules {
			for _, match := range rule.Matches {
				rename(match, s.PublishedName(s.ModelName()), s.PublishedName(model))
			}
		}
	}
	var adapters []string
	if json.Unmarshal([]byte(packed), &adapters) == nil {
		served.Spec.Model.LoRA = &v1alpha2.LoRASpec{}
		for _, name := range adapters {
			served.Spec.Model.LoRA.Adapters = append(served.Spec.Model.LoRA.Adapters, v1alpha2.ModelSpec{Name: &name})
		}
	}
	return &served
}

// rolledOutGeneration is the generation that all model pods run, or zero during a rollout.
func rolledOutGeneration(s *llmstatus.Status) int64 {
	if c := status.Find(s.Conditions, llmstatus.WorkloadRolledOut); c != nil && c.Status == metav1.ConditionTrue {
		return c.ObservedGeneration
	}
	return 0
}

// awaitsNames reports whether an edit brings names that the routes will get once its pods are ready.
func awaitsNames(asked, served *llm.Service) bool {
	return asked.Generation > max(rolledOutGeneration(&asked.Status), 1) && !slices.Equal(asked.ModelNames(), served.ModelNames())
}

// rename replaces a model's published name, which the route's template has taken from the spec.
func rename(match gatewayv1.HTTPRouteMatch, from, to string) {
	if path := route.Path(match); route.Under(path, "/"+from) {
		match.Path.Value = new("/" + to + strings.TrimPrefix(path, "/"+from))
	}
	for i := range match.Headers {
		if match.Headers[i].Value == from {
			match.Headers[i].Value = to
		}
	}
}
