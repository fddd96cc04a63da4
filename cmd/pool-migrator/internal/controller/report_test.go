package controller

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/test/fixture"
)

var now = time.Unix(1000, 0)

// A fact changes what is observed of a running service with a mirror, in a cluster with both CRDs.
type fact func(*observed)

func said(conditionType string, status metav1.ConditionStatus, reason string, ago time.Duration) fact {
	return func(o *observed) {
		o.conditions = append(o.conditions, api.Condition{
			Type: conditionType, Status: status, Reason: reason, LastTransitionTime: metav1.NewTime(now.Add(-ago)),
		})
		o.progress = pool.ProgressOf(&llmstatus.Status{Status: api.Status{Conditions: o.conditions}})
	}
}

// route has one gateway for each answer, which is a reason of ResolvedRefs.
func route(group string, ago time.Duration, answers ...string) fact {
	return func(o *observed) {
		o.route = &gatewayv1.HTTPRoute{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "chat-kserve-route", Generation: 1}}
		var backend gatewayv1.HTTPBackendRef
		backend.Group, backend.Kind, backend.Name = new(gatewayv1.Group(group)), new(gatewayv1.Kind(pool.Kind)), "chat-inference-pool"
		o.route.Spec.Rules = []gatewayv1.HTTPRouteRule{{BackendRefs: []gatewayv1.HTTPBackendRef{backend}}}
		for i, answer := range answers {
			parent := gatewayv1.ParentReference{Name: gatewayv1.ObjectName(fmt.Sprint("gateway-", i))}
			c := metav1.Condition{Type: "ResolvedRefs", Status: "False", Reason: answer, ObservedGeneration: 1, LastTransitionTime: metav1.NewTime(now.Add(-ago))}
			if answer == "ResolvedRefs" {
				c.Status = "True"
			}
			o.route.Spec.ParentRefs = append(o.route.Spec.ParentRefs, parent)
			o.route.Status.Parents = append(o.route.Status.Parents, gatewayv1.RouteParentStatus{ParentRef: parent, Conditions: []metav1.Condition{c}})
		}
		if group == llm.PoolGroupV1alpha2 {
			o.users = append(o.users, client.ObjectKeyFromObject(o.route))
		}
	}
}

func TestOnePass(t *testing.T) {
	const old, v1 = llm.PoolGroupV1alpha2, llm.PoolGroupV1
	var (
		wasOffered = said("PoolMirrored", "True", "Mirrored", time.Hour)
		wasRefused = said("PoolMigrated", "True", "GatewayRefused", time.Hour)
		withdrawn  = func(ago time.Duration) fact { return said("PoolMirrored", "Unknown", "Retiring", ago) }
		pin        = func(o *observed) { o.pins.V1 = true }
		retire     = func(o *observed) { o.pins.Retire = true }
		typo       = func(o *observed) { o.pinsErr = problem.New(problem.InvalidConfigMap, "typo") }
		noMirror   = func(o *observed) { o.mirror = nil }
		noSource   = func(o *observed) { o.source = nil }
		noV1       = func(o *observed) { o.served.V1 = false }
		stopped    = func(o *observed) { o.stored, o.source = fixture.LLMService("team", "chat").Stopped().Obj(), nil }
		peer       = func(o *observed) { o.users = append(o.users, client.ObjectKey{Namespace: "team", Name: "peer"}) }
		edited     = func(o *observed) { o.route.Generation++ }
	)
	type result struct {
		Mirror  mirrorState
		Reasons string
		Recheck time.Duration
	}
	for name, tc := range map[string]struct {
		facts []fact
		want  result
	}{
		"a gateway that serves v1alpha2":     {[]fact{route(old, 0, "ResolvedRefs")}, result{offered, "Mirrored", 0}},
		"a refusal":                          {[]fact{route(old, 0, "InvalidKind")}, result{offered, "Mirrored GatewayRefused", patience}},
		"a refusal of an older generation":   {[]fact{route(old, 0, "InvalidKind"), edited}, result{offered, "Mirrored", 0}},
		"a refusal with nowhere to go":       {[]fact{route(old, 0, "InvalidKind"), noV1}, result{offered, "Mirrored CRDNotInstalled", 0}},
		"a pin with nowhere to go":           {[]fact{pin, retire, noV1}, result{offered, "Mirrored CRDNotInstalled", 0}},
		"gateways that disagree":             {[]fact{route(old, 0, "InvalidKind", "ResolvedRefs")}, result{offered, "Mirrored GatewaysDisagree", 0}},
		"a backend that just went missing":   {[]fact{route(old, 10*time.Second, "BackendNotFound")}, result{offered, "Mirrored", 20 * time.Second}},
		"a backend that stays missing":       {[]fact{route(old, time.Hour, "BackendNotFound")}, result{offered, "Mirrored BackendNotFound", 0}},
		"a route that does not follow":       {[]fact{wasRefused, route(old, 0)}, result{offered, "Mirrored GatewayRefused RouteNotMoved", 0}},
		"a refusal of both versions":         {[]fact{wasRefused, route(v1, 0, "InvalidKind")}, result{offered, "Mirrored GatewayRefused GatewayServesNoPools", 0}},
		"a refusal of v1 alone":              {[]fact{route(v1, 0, "InvalidKind")}, result{offered, "Mirrored RouteOnV1 V1Refused", 0}},
		"the router's record":                {[]fact{func(o *observed) { o.progress.Recorded = true }}, result{offered, "Mirrored RouteOnV1", 0}},
		"a stop keeps only the verdict":      {[]fact{wasOffered, wasRefused, stopped}, result{unwanted, "GatewayRefused", 0}},
		"a pin on a service with no pool":    {[]fact{pin, noSource, noMirror}, result{unwanted, "", 0}},
		"a removed scheduler, still routed":  {[]fact{noSource, route(old, 0)}, result{offered, "Mirrored", 0}},
		"a broken spec":                      {[]fact{noSource, func(o *observed) { o.specErr = problem.New("InvalidSpec", "") }}, result{offered, "Mirrored", 0}},
		"no retirement before the migration": {[]fact{wasOffered, retire}, result{offered, "Mirrored", 0}},
		"retirement begins with withdrawal":  {[]fact{wasOffered, wasRefused, retire}, result{retiring, "Retiring GatewayRefused", retirementNotice}},
		"the notice runs":                    {[]fact{withdrawn(2 * time.Second), wasRefused, retire}, result{retiring, "Retiring GatewayRefused", 3 * time.Second}},
		"the notice ends":                    {[]fact{withdrawn(retirementNotice), wasRefused, retire}, result{retired, "GatewayRefused", 0}},
		"a late route keeps the mirror":      {[]fact{withdrawn(time.Hour), wasRefused, retire, peer}, result{offered, "Mirrored GatewayRefused MirrorInUse", 0}},
		"a service born pinned and retired":  {[]fact{pin, retire, noMirror}, result{retired, "Pinned", 0}},
		"a typo revives no mirror":           {[]fact{wasRefused, typo, noMirror}, result{retired, "GatewayRefused InvalidConfigMap", 0}},
		"a typo retires no mirror":           {[]fact{wasOffered, wasRefused, typo}, result{offered, "Mirrored GatewayRefused InvalidConfigMap", 0}},
		"a refusal stands through an edit": {
			[]fact{wasRefused, said("PoolMigrationBlocked", "True", "GatewayServesNoPools", 0), route(v1, 0, "InvalidKind"), edited},
			result{offered, "Mirrored GatewayRefused GatewayServesNoPools", 0},
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := &observed{
				stored: fixture.LLMService("team", "chat").Obj(), now: now, served: pool.Served{V1: true, V1alpha2: true},
				source: &inferencev1.InferencePoolSpec{}, mirror: &pool.Mirror{},
			}
			for _, apply := range tc.facts {
				apply(o)
			}
			p := render(o)
			o.mirror = p.want
			out := report(o, p, nil)
			var reasons []string
			for _, c := range out.conditions {
				reasons = append(reasons, c.Reason)
				if c.Status == metav1.ConditionFalse {
					t.Errorf("%s is False", c.Type)
				}
			}
			if diff := cmp.Diff(tc.want, result{p.mirror, strings.Join(reasons, " "), children.Soonest(p.recheckAfter, out.recheckAfter)}); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
