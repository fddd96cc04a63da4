package slots

import (
	"cmp"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/shared/names"
)

const (
	// componentLabel selects all of the package's Leases, and roleLabel tells the two kinds apart.
	componentLabel = names.Prefix + "election"
	roleLabel      = names.Prefix + "election-role"
	roleMember     = "member"
	roleSlot       = "slot"
)

// sighting is a Lease, and how long it has been seen in this version.
type sighting struct {
	*coordinationv1.Lease
	since   time.Time
	expired bool
}

func (s sighting) holder() string { return ptr.Deref(s.Spec.HolderIdentity, "") }

// roster is the Leases as last listed, by name. A Lease expires by going unchanged for its duration
// on this process's own clock, so the nodes' clocks need not agree.
type roster map[string]sighting

// next returns the roster after a list that was sent and answered at the given times. Each is used
// where it errs towards a Lease being live.
func (r roster) next(leases []coordinationv1.Lease, sent, answered time.Time) roster {
	next := roster{}
	for i := range leases {
		seen := sighting{Lease: &leases[i], since: answered}
		if before, ok := r[seen.Name]; ok && before.ResourceVersion == seen.ResourceVersion {
			seen.since = before.since
		}
		seen.expired = sent.Sub(seen.since) >= time.Duration(ptr.Deref(seen.Spec.LeaseDurationSeconds, 0))*time.Second
		next[seen.Name] = seen
	}
	return next
}

// members returns the live or the expired member Leases, oldest first, so that a ninth displaces nobody.
func (r roster) members(expired bool) []sighting {
	var members []sighting
	for _, seen := range r {
		if seen.Labels[roleLabel] == roleMember && seen.expired == expired {
			members = append(members, seen)
		}
	}
	slices.SortFunc(members, func(a, b sighting) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return members
}

// share lists the slots that fall to a member.
func (r roster) share(identity string) []int {
	members := r.members(false)
	var share []int
	for slot := range count {
		if len(members) > 0 && members[slot%len(members)].holder() == identity {
			share = append(share, slot)
		}
	}
	return share
}

// claimable reports whether identity may take the named Lease now.
func (r roster) claimable(name, identity string) bool {
	seen, ok := r[name]
	return !ok || seen.expired || seen.holder() == "" || seen.holder() == identity
}
