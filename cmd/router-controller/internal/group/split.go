package group

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/status"
)

// The reasons of GroupDegraded and GroupReady.
const (
	MemberDivergence    = "MemberDivergence"
	TooManyMembers      = reasons.TooManyMembers
	NoWeight            = "NoWeight"
	FinalizationPending = "FinalizationPending"
)

// Input is one member's view of its group.
type Input struct {
	// Self is the member, with the Claim of its merged spec. Model is its base model's name, if that is known.
	Self  Member
	Model string
	// Backend is where the member's route sends its own inference requests.
	Backend route.Backend
	// Members are the services that claim the group. This one's own entry is not used.
	Members []Member
	Served  pool.Served
	// OnePool is for a gateway that cannot split a rule between InferencePools, and NoPools for one that can reach none.
	OnePool, NoPools bool
}

// Split is how one member's route divides the group's traffic.
type Split struct {
	Shares     []route.Share
	Status     *v1alpha2.GroupStatus
	Conditions []api.Condition
	// Ignored is set when the schedulers are bypassed.
	Ignored []string
}

type seat struct {
	Member
	backend route.Backend
}

// Divide seats the members that serve the same models as this one and can answer, and lists those that are
// stopped. A gateway may use any member's route, so the service has no special place in its own.
func Divide(in Input) Split {
	var candidates, stopped []seat
	var diverging []string
	if in.Self.Stays() {
		candidates = append(candidates, seat{Member: in.Self})
	}
	for _, peer := range in.Members {
		switch {
		case peer.Name == in.Self.Name, peer.Deleting, peer.Private:
		case peer.Stopped && slices.Contains(peer.Models, in.Model):
			stopped = append(stopped, seat{peer, route.Workload(peer.Name)})
		case !peer.Stopped && slices.Equal(peer.Models, in.Self.Models):
			candidates = append(candidates, seat{Member: peer})
		case peer.Stopped, peer.Routable:
			diverging = append(diverging, peer.Name)
		}
	}
	running, surplus := heaviest(in.able(candidates))
	in.chooseBackends(running, len(candidates) > 1)
	split := Split{
		Ignored:    levelBackends(running, in.OnePool),
		Status:     &v1alpha2.GroupStatus{Name: in.Self.Group},
		Conditions: append(degraded(in.Self.Group, running, diverging, surplus), status.True(llmstatus.GroupReady)),
	}
	seats := slices.Concat(running, stopped)
	slices.SortFunc(seats, func(a, b seat) int { return cmp.Compare(a.Name, b.Name) })
	for _, s := range seats {
		if !s.Stopped {
			split.Shares = append(split.Shares, route.Share{Backend: s.backend, Weight: s.Weight})
		}
		split.Status.Members = append(split.Status.Members, v1alpha2.GroupMember{
			Name: s.Name, Weight: s.Weight, Stopped: s.Stopped,
			BackendRef: &v1alpha2.BackendReference{Group: &s.backend.Group, Kind: s.backend.Kind, Name: s.backend.Name, Port: ptr.To[int32](llm.Port)},
		})
	}
	return split
}

// able returns the candidates that are ready. If none of those takes traffic, any with a ready model pod, or else an
// activator that holds requests, is better than failing every request. With neither in the group, a rule still needs a backend, and the
// service's own is the only one that its readiness may depend on.
func (in Input) able(candidates []seat) []seat {
	ready := slices.DeleteFunc(slices.Clone(candidates), func(s seat) bool { return !s.Routable })
	serving := slices.DeleteFunc(slices.Clone(candidates), func(s seat) bool { return !s.Routable && !s.Serving })
	holding := slices.DeleteFunc(slices.Clone(candidates), func(s seat) bool { return !s.Routable && !s.Serving && !s.Holds })
	switch {
	case slices.ContainsFunc(ready, weighted):
		return ready
	case slices.ContainsFunc(serving, weighted):
		return serving
	case slices.ContainsFunc(holding, weighted):
		return holding
	case len(ready) == 0 && len(serving) > 0:
		return serving
	case len(ready) > 0:
		return ready
	}
	return []seat{{Member: in.Self}}
}

func weighted(s seat) bool { return s.Weight > 0 }

func (in Input) chooseBackends(seats []seat, hasPeers bool) {
	// Until the service is ready, its own version of the pool says nothing of what the gateway takes.
	routeGroup := ""
	if slices.ContainsFunc(seats, func(s seat) bool { return s.Name == in.Self.Name }) {
		routeGroup = in.Backend.Group
	}
	for i, s := range seats {
		apiGroup := llm.PoolGroupV1
		if s.Managed {
			apiGroup = pool.MemberGroup(routeGroup, s.Progress, in.Served)
		}
		switch {
		case s.Serving && (s.PickerDown || s.SkipsPool) && hasPeers:
			seats[i].backend = route.Workload(s.Name)
		case s.Name == in.Self.Name:
			seats[i].backend = in.Backend
		case s.Pool == "", apiGroup == "", in.NoPools:
			seats[i].backend = route.Workload(s.Name)
		default:
			seats[i].backend = route.Backend{Group: apiGroup, Kind: route.KindPool, Name: s.Pool}
		}
	}
}

// heaviest keeps as many seats as a rule has room for. Every member chooses the same ones.
func heaviest(seats []seat) (kept []seat, surplus []string) {
	slices.SortFunc(seats, func(a, b seat) int { return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(a.Name, b.Name)) })
	kept = seats[:min(len(seats), route.MaxBackends)]
	for _, s := range seats[len(kept):] {
		surplus = append(surplus, s.Name)
	}
	return kept, surplus
}

// levelBackends puts every seat on its workload Service unless all have a pool, since some gateways
// reject a rule that mixes the two kinds, and unless the gateway can split between those pools.
func levelBackends(seats []seat, onePool bool) (notes []string) {
	var plain []string
	for _, s := range seats {
		if !s.backend.IsPool() {
			plain = append(plain, s.Name)
		}
	}
	cause := "one rule cannot mix InferencePools and Services; give spec.router.scheduler to " + list(plain) + " as well"
	if slices.ContainsFunc(seats, func(s seat) bool { return s.PickerDown }) {
		cause = "one of them has no ready pod"
	}
	switch {
	case len(plain) == len(seats), len(seats) == 1, len(plain) == 0 && !onePool:
		return nil
	case onePool:
		cause = "this gateway cannot split one rule between InferencePools; requests to a member's own path still use its scheduler"
	}
	for i := range seats {
		seats[i].backend = route.Workload(seats[i].Name)
	}
	return []string{"the group's shared traffic bypasses the schedulers, since " + cause}
}

func degraded(group string, running []seat, diverging, surplus []string) []api.Condition {
	switch {
	case len(diverging) > 0:
		return []api.Condition{status.Notice(llmstatus.GroupDegraded, MemberDivergence, fmt.Sprintf(
			"These members are left out of group %s, because they serve different models from this service: %s; give all members the same spec.model.name and adapters",
			group, list(diverging)))}
	case len(surplus) > 0:
		return []api.Condition{status.Notice(llmstatus.GroupDegraded, TooManyMembers, fmt.Sprintf(
			"These members are left out of group %s, which is limited to the %d members with the highest weights: %s; stop or remove some", group, route.MaxBackends, list(surplus)))}
	case !slices.ContainsFunc(running, weighted):
		return []api.Condition{status.Notice(llmstatus.GroupDegraded, NoWeight, fmt.Sprintf(
			"Every member of group %s that can serve has weight 0, so requests that name only the model fail; raise a spec.router.route.weight", group))}
	}
	return nil
}

// Leaving is the condition of a deleted member to which peers still send requests.
func Leaving(peers []string) api.Condition {
	return status.False(llmstatus.GroupReady, FinalizationPending, "Deletion waits until the routes of these members no longer refer to this service: "+list(peers))
}

// Exclusive returns the backends that lead to a member and to none of the others who stay. Two members
// may name one pool of the user's.
func (m Member) Exclusive(others []Member) []route.Backend {
	backends := []route.Backend{route.Workload(m.Name)}
	shared := slices.ContainsFunc(others, func(o Member) bool { return o.Name != m.Name && o.Stays() && o.Pool == m.Pool })
	if m.Pool != "" && !shared {
		backends = append(backends, route.Backend{Kind: route.KindPool, Name: m.Pool})
	}
	return backends
}

// Departed returns the backends of the peers that are stopped, going or gone. Members includes the
// service itself, and published is its status.router.group, which may be nil.
func Departed(self string, members []Member, published *v1alpha2.GroupStatus) []route.Backend {
	known := slices.Clone(members)
	// The pool of a member that has stopped or gone is remembered only here.
	for _, listed := range ptr.Deref(published, v1alpha2.GroupStatus{}).Members {
		m := Member{Name: listed.Name, Deleting: true}
		if ref := listed.BackendRef; ref != nil && ref.Kind == route.KindPool {
			m.Pool = ref.Name
		}
		if !slices.ContainsFunc(members, func(o Member) bool { return o.Name == m.Name && o.Stays() }) {
			known = append(known, m)
		}
	}
	var gone []route.Backend
	for _, m := range known {
		if m.Name != self && !m.Stays() {
			gone = append(gone, m.Exclusive(members)...)
		}
	}
	return gone
}

func list(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), ", ") }
