package group

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/test/fixture"
)

func service() *fixture.Builder { return fixture.LLMService("ns", "chat") }

func TestStoredClaim(t *testing.T) {
	published := Claim{Group: "merged", Weight: 7, Models: []string{"opt"}}
	const own = "router: {route: {group: own, weight: 3}}"
	reported := func() *fixture.Builder {
		return service().Spec(own).Merge("status: {annotations: {%s: %q}}", ClaimKey, published.String())
	}
	for name, tc := range map[string]struct {
		given *fixture.Builder
		want  Claim
	}{
		"what was published":                 {reported(), published},
		"a stopped service's own group":      {reported().Stopped(), Claim{"own", 3, []string{"opt"}}},
		"the spec, before any report":        {service().Spec(own).Spec("model: {lora: {adapters: [{name: a}]}}"), Claim{"own", 3, []string{"a", "chat"}}},
		"the addresses that KServe left":     {service().Merge("status: {addresses: [{models: [{name: publishers/ns/models/org/m}, {name: org/m}]}]}"), Claim{Models: []string{"org/m"}}},
		"nothing from fields of wrong types": {service().Spec("{router: {route: {group: 5}}, model: {name: [], lora: x}}").Merge("status: {addresses: [7]}"), Claim{Models: []string{"chat"}}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, StoredClaim(tc.given.Obj())); diff != "" {
				t.Errorf("claim (-want +got):\n%s", diff)
			}
		})
	}
}

func TestRoutable(t *testing.T) {
	for name, tc := range map[string]struct {
		router, workloads string
		want              bool
	}{
		"ready":                    {"True", "primary: {readyReplicas: 1}", true},
		"its route is refused":     {"False", "primary: {readyReplicas: 1}", false},
		"no workload was reported": {"True", "", false},
		"no ready pod":             {"True", "primary: {readyReplicas: 0}", false},
		"no ready prefill pod":     {"True", "primary: {readyReplicas: 1}, prefill: {}", false},
		"no ready scheduler":       {"True", "primary: {readyReplicas: 1}, scheduler: {readyReplicas: 0}", false},
	} {
		t.Run(name, func(t *testing.T) {
			stored := service().Merge("status: {conditions: [{type: RouterReady, status: %q}], workloads: {%s}}", tc.router, tc.workloads).Obj()
			if got := MemberOf(stored).Routable; got != tc.want {
				t.Errorf("Routable = %t, want %t", got, tc.want)
			}
		})
	}
}

func TestAMemberKeepsItsShareWhileAnEditIsNotApplied(t *testing.T) {
	const (
		rejected = `{type: HTTPRoutesReady, status: "False", reason: ChildRejected}`
		asleep   = `{type: RouterReady, status: "True"}, {type: Asleep, status: "True"}, {type: MainWorkloadReady, status: "False", reason: `
		seated   = `group: {name: g, members: [{name: chat, backendRef: {kind: Service, name: chat-kserve-workload-svc}}]}`
		pooled   = `, scheduler: {inferencePool: {name: p}}`
	)
	for name, tc := range map[string]struct {
		conditions, router string
		ready              int
		want               string
	}{
		"its route's change is rejected":  {rejected, seated, 1, route.KindService},
		"its edit names a missing config": {`{type: SchedulerWorkloadReady, status: "False", reason: CombineBaseError}`, seated, 1, route.KindService},
		"it never had a share":            {rejected, "", 1, ""},
		"it has lost its pods too":        {rejected, seated, 0, ""},
		"its gateway fails too":           {rejected + `, {type: GatewaysReady, status: "False", reason: GatewaysNotReady}`, seated, 1, ""},
		"the edit brings its pool":        {rejected, seated + pooled, 1, route.KindService},
		"its share was on that pool":      {rejected, `group: {name: g, members: [{name: chat, backendRef: {kind: InferencePool, name: p}}]}` + pooled, 1, route.KindPool},
		"that pool's picker is gone": {
			`{type: SchedulerWorkloadReady, status: "False", reason: CombineBaseError}`,
			`group: {name: g, members: [{name: chat, backendRef: {kind: InferencePool, name: p}}]}` + pooled, 1, "",
		},
		"it sleeps, and a write is denied": {asleep + "ChildRejected}", "", 0, route.KindService},
		"it sleeps, and cannot wake":       {asleep + "CrashLoop}", "", 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := MemberOf(service().Spec("router: {route: {group: g, weight: 1}}").
				Merge("status: {conditions: [%s], router: {%s}, workloads: {primary: {readyReplicas: %d}}}", tc.conditions, tc.router, tc.ready).Obj())
			peer := Member{Name: "peer", Claim: m.Claim, Routable: true, Serving: true, Pool: "q"}
			got := ""
			if shares := sharesIn(peer, []Member{m}, false); len(shares) == 2 {
				got = shares[0].Kind
			}
			if got != tc.want {
				t.Errorf("its share is on %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAMemberThatWaitsForANodeKeepsItsShareBesideOneWithNoWeight(t *testing.T) {
	m := MemberOf(service().Spec("router: {route: {group: g, weight: 100}}").Merge(`status: {workloads: {primary: {readyReplicas: 0}}, conditions: [
		{type: RouterReady, status: "True"}, {type: Asleep, status: "True"}, {type: MainWorkloadReady, status: "False", reason: Unschedulable}]}`).Obj())
	trial := Member{Name: "trial", Claim: m.Claim, Routable: true, Serving: true}
	trial.Weight = 0
	if shares := sharesIn(trial, []Member{m}, false); !slices.ContainsFunc(shares, func(s route.Share) bool { return s.Weight == 100 }) {
		t.Errorf("the shares are %v", shares)
	}
}

func TestPeersSendNoRequestsToAPoolOnTrial(t *testing.T) {
	for annotations, want := range map[string]string{"": route.KindPool, TrialKey + `: "true"`: route.KindService} {
		m := MemberOf(service().Spec("router: {route: {group: g, weight: 1}}").
			Merge("status: {annotations: {%s}, workloads: {primary: {readyReplicas: 1}}, router: {scheduler: {inferencePool: {name: p}}}}", annotations).Obj())
		if shares := sharesIn(Member{Name: "loading", Claim: m.Claim}, []Member{m}, false); len(shares) != 1 || shares[0].Kind != want {
			t.Errorf("with the annotations {%s}, the shares are %v, want one on a %s", annotations, shares, want)
		}
	}
}

func TestDeparted(t *testing.T) {
	pool := func(name string) route.Backend { return route.Backend{Kind: route.KindPool, Name: name} }
	listed := &v1alpha2.GroupStatus{Members: []v1alpha2.GroupMember{{Name: "b", BackendRef: &v1alpha2.BackendReference{Kind: route.KindPool, Name: "p"}}}}
	for name, tc := range map[string]struct {
		members   []Member
		published *v1alpha2.GroupStatus
		want      []route.Backend
	}{
		"a peer that stays":                 {[]Member{{Name: "b", Pool: "p"}}, listed, nil},
		"a peer that is being deleted":      {[]Member{{Name: "b", Pool: "p", Deleting: true}}, nil, []route.Backend{route.Workload("b"), pool("p")}},
		"a peer that only the status knows": {nil, listed, []route.Backend{route.Workload("b"), pool("p")}},
		"a pool that another member shares": {[]Member{{Name: "a", Pool: "p"}}, listed, []route.Backend{route.Workload("b")}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, Departed("a", tc.members, tc.published)); diff != "" {
				t.Errorf("backends (-want +got):\n%s", diff)
			}
		})
	}
}

func TestACollisionStaysWithTheRivalThatItNames(t *testing.T) {
	first := Collision([]Rival{{"m", "opt"}, {"z", "opt"}}, nil, nil)
	if diff := cmp.Diff(first, Collision([]Rival{{"a", "opt"}, {"m", "opt"}}, nil, &first[0])); diff != "" {
		t.Errorf("a newcomer changed the notice:\n%s", diff)
	}
	stored := service().Merge("status: {conditions: [{type: ModelNameCollision, message: %q}]}", first[0].Message).Obj()
	if !Concerns(stored, "m") || Concerns(stored, "z") {
		t.Errorf("%q must concern m, and not z", first[0].Message)
	}
}
