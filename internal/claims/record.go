package claims

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quartet-serving/quartet/internal/claims/modelname"
	"github.com/quartet-serving/quartet/shared/names"
)

// Key is where status.annotations holds the claims on addresses, on both kinds of service.
const Key = names.Prefix + "router-claims"

// A state says how a service stands to an address.
type state string

const (
	// held means that the service's routes may have the address.
	held state = "held"
	// standby means that its namespace has the address, while the service is stopped or another one serves there.
	standby state = "standby"
	// waiting means that another namespace has it.
	waiting state = "waiting"
	// watching is no claim. The address is someone else's, and the service wants one inside it.
	watching state = "watching"
	// named is a claim on a model's name, which any number of services may have.
	named state = "named"
)

// reserves reports whether a claim keeps other namespaces out.
func (s state) reserves() bool { return s == held || s == standby }

type claim struct {
	State state `json:"state"`
	// Since is when the namespace first claimed the address, and Joined is when the service did.
	Since  time.Time `json:"since,omitzero"`
	Joined time.Time `json:"joined,omitzero"`
}

// A batch holds the addresses of one claim.
type batch struct {
	claim
	Listener  string   `json:"listener,omitempty"`
	Addresses []digest `json:"addresses"`
}

type record struct {
	Share   string  `json:"share,omitempty"`
	Yields  bool    `json:"yields,omitempty"`
	Stopped bool    `json:"stopped,omitempty"`
	Batches []batch `json:"claims,omitempty"`
}

// texts are the values for Key and modelname.Key.
type texts struct{ addresses, models string }

type serviceKey struct {
	kind string
	types.NamespacedName
}

func keyOf(service *unstructured.Unstructured) serviceKey {
	return serviceKey{service.GetKind(), types.NamespacedName{Namespace: service.GetNamespace(), Name: service.GetName()}}
}

func (k serviceKey) String() string { return k.kind + " " + k.Name }

// An entry is what one service has claimed.
type entry struct {
	serviceKey
	uid types.UID
	// stored is what the status held when it was last read. The fields below may be ahead of it.
	stored texts

	ready   bool
	share   string
	yields  bool
	stopped bool
	claims  map[claimKey]claim
	models  modelname.Names
}

func textsOf(service *unstructured.Unstructured) (t texts) {
	t.addresses, _, _ = unstructured.NestedString(service.Object, "status", "annotations", Key)
	t.models, _, _ = unstructured.NestedString(service.Object, "status", "annotations", modelname.Key)
	return t
}

func isReady(service *unstructured.Unstructured) bool {
	found, _, _ := unstructured.NestedFieldNoCopy(service.Object, "status", "conditions")
	conditions, _ := found.([]any)
	return slices.ContainsFunc(conditions, func(item any) bool {
		c, _ := item.(map[string]any)
		return c["type"] == "Ready" && c["status"] == "True"
	})
}

// readEntry takes a damaged record for an empty one.
func readEntry(service *unstructured.Unstructured) *entry {
	e := &entry{serviceKey: keyOf(service), uid: service.GetUID(), stored: textsOf(service), ready: isReady(service), claims: map[claimKey]claim{}}
	var r record
	if json.Unmarshal([]byte(e.stored.addresses), &r) == nil {
		e.share, e.yields, e.stopped = r.Share, r.Yields, r.Stopped
		for _, b := range r.Batches {
			if b.Joined.IsZero() {
				b.Joined = b.Since
			}
			for _, d := range b.Addresses {
				e.claims[claimKey{d, b.Listener}] = b.claim
			}
		}
	}
	e.models = modelname.Read(map[string]string{modelname.Key: e.stored.models})
	for _, c := range e.models.Claims {
		e.claims[e.nameKey(c.Place, c.Name)] = claim{State: named, Since: c.Since}
	}
	return e
}

// nameKey includes the namespace, since the controllers compare a name's claims only to pass its time on.
func (e *entry) nameKey(place modelname.Place, name string) claimKey {
	return claimKey{digestOf(place.Gateway, "model name", e.Namespace, name), place.Listener}
}

func (e *entry) texts() texts {
	r := record{Share: e.share, Yields: e.yields, Stopped: e.stopped}
	for _, s := range slices.SortedFunc(maps.Keys(e.claims), e.compareKeys) {
		c := e.claims[s]
		if c.State == named {
			continue
		}
		if c.Joined.Equal(c.Since) {
			c.Joined = time.Time{}
		}
		if last := len(r.Batches) - 1; last < 0 || r.Batches[last].compare(c) != 0 || r.Batches[last].Listener != s.listener {
			r.Batches = append(r.Batches, batch{claim: c, Listener: s.listener})
		}
		last := &r.Batches[len(r.Batches)-1]
		last.Addresses = append(last.Addresses, s.digest)
	}
	// The record is plain data, which always encodes.
	raw, _ := json.Marshal(r)
	return texts{string(raw), e.models.String()}
}

func (e *entry) compareKeys(a, b claimKey) int {
	return cmp.Or(e.claims[a].compare(e.claims[b]), cmp.Compare(a.listener, b.listener), cmp.Compare(a.digest, b.digest))
}

func (c claim) compare(other claim) int {
	return cmp.Or(cmp.Compare(c.State, other.State), c.Since.Compare(other.Since), c.Joined.Compare(other.Joined))
}
