package history

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/status"
)

// Condition is True when every pod of a service runs its present spec.
const Condition = "RolledOut"

// Keys of status.annotations.
const (
	// SeenKey is the value of the rollout annotation that Condition is about. That annotation starts a
	// rollout without changing the generation.
	SeenKey = names.Prefix + "rollout-seen"
	// ModelKey is the name of the model that the pods serve. It follows the spec once the new pods do.
	ModelKey = names.Prefix + "model"
	// AdaptersKey is a JSON list of the adapters that the pods serve. Unless the service is stopped, it is present even
	// if they are the spec's, or router-controller would follow an edit that workload-controller has not seen yet.
	AdaptersKey = names.Prefix + "adapters"
)

// State is how far the rollout of a service's present spec has come.
type State struct {
	// Done says that every pod runs it.
	Done            bool
	Reason, Message string
}

// StateOf evaluates a service's status. One that is about an earlier spec is not done.
func StateOf(service *unstructured.Unstructured) State {
	stored := status.Of[api.Status](service)
	c := status.Find(stored.Conditions, Condition)
	current := c != nil && c.ObservedGeneration == service.GetGeneration()
	if !current || (c.Reason != reasons.Stopped && stored.Annotations[SeenKey] != service.GetAnnotations()[names.RolloutAnnotation]) {
		return State{Reason: reasons.WaitingForController, Message: "The status is not yet that of the current spec"}
	}
	return State{Done: c.Status == metav1.ConditionTrue, Reason: c.Reason, Message: c.Message}
}
