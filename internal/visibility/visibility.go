// Package visibility decides whether a service of either kind may have a route. It goes by metadata alone,
// so it holds for a service whose spec is invalid.
package visibility

import (
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Label and KnativeLabel each keep a service inside the cluster, with the value ClusterLocal.
const (
	Label        = "networking.kserve.io/visibility"
	KnativeLabel = "networking.knative.dev/visibility"
	ClusterLocal = "cluster-local"
)

const (
	// AuthKey is the annotation with which OpenShift AI puts a check of tokens before a model. Quartet has none.
	AuthKey = "security.opendatahub.io/enable-auth"
	// GatewayAuthAnnotation with the value "true" is the user's statement that the gateway makes that check.
	GatewayAuthAnnotation = "quartet.serving.kserve.io/gateway-authenticates"

	// PublishedKey is where status.annotations remembers that a service had its route before its request
	// for authentication was seen, so that a stop or a deleted route does not unpublish it.
	PublishedKey = "quartet.serving.kserve.io/router-published"
)

// Decision says whether a service may be published.
type Decision struct {
	// Private means that the service gets no route, and loses those that it has.
	Private bool
	// Note tells the user of a service that asks for a route what became of its request for authentication.
	Note string
	// unauthenticated is set for one that asks for authentication, and keeps its route.
	unauthenticated bool
}

// LocalBy returns the label that keeps a service inside the cluster, or nothing.
func LocalBy(service metav1.Object) string {
	for _, key := range []string{Label, KnativeLabel} {
		if service.GetLabels()[key] == ClusterLocal {
			return key
		}
	}
	return ""
}

// Decide takes the service's status.annotations, and whether it has a route of Quartet's or KServe's now.
func Decide(service metav1.Object, recorded map[string]string, hasRoute bool) Decision {
	const publish = "Have the gateway check credentials on this service's routes, and then set the annotation " + GatewayAuthAnnotation + `: "true"`
	annotations := service.GetAnnotations()
	switch {
	case LocalBy(service) != "":
		return Decision{Private: true}
	case (!isTrue(annotations[AuthKey]) && !isTrue(service.GetLabels()[AuthKey])) || isTrue(annotations[GatewayAuthAnnotation]):
		return Decision{}
	case hasRoute || recorded[PublishedKey] != "":
		return Decision{unauthenticated: true, Note: fmt.Sprintf("%s asks for authentication, which Quartet does not provide. The service was "+
			"published already and keeps its route, which is open to anyone unless the gateway checks credentials. %s; or withdraw the route with the label %s: %s",
			AuthKey, publish, Label, ClusterLocal)}
	}
	return Decision{Private: true, Note: fmt.Sprintf("%s asks for authentication, which Quartet does not provide, so the service has no route "+
		"and answers only inside the cluster. %s to publish it", AuthKey, publish)}
}

func isTrue(value string) bool {
	on, _ := strconv.ParseBool(value)
	return on
}

// Record returns a service's status.annotations with what the next decision needs. It may change the map.
func (d Decision) Record(annotations map[string]string) map[string]string {
	if !d.unauthenticated {
		delete(annotations, PublishedKey)
		return annotations
	}
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[PublishedKey] = "true"
	return annotations
}
