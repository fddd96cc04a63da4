package health

import (
	"iter"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/parentref"
)

// ParentReports yields each condition of a type that a parent has written into a route's status, with all the
// conditions of its entry. Entries without it are skipped, since policy controllers add their own for the same parent.
func ParentReports(route *gatewayv1.HTTPRoute, parent parentref.Parent, conditionType gatewayv1.RouteConditionType) iter.Seq2[*metav1.Condition, []metav1.Condition] {
	return func(yield func(*metav1.Condition, []metav1.Condition) bool) {
		for _, entry := range route.Status.Parents {
			c := meta.FindStatusCondition(entry.Conditions, string(conditionType))
			if c != nil && parentref.Of(entry.ParentRef, route.Namespace) == parent && !yield(c, entry.Conditions) {
				return
			}
		}
	}
}
