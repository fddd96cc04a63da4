// Package address works out where a service can be reached, from its routes and their Gateways, or
// from Ingresses. It is pure.
package address

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
)

// Finder holds what all of one service's addresses have in common.
type Finder struct {
	Service *llm.Service
	// ModelHeader is the header that carries a model's name.
	ModelHeader   string
	ClusterDomain string
	// Wildcard replaces the star of a host name.
	Wildcard string
	// Lost has a key for each model name that another service holds.
	Lost map[string]string
}

// The ends of an address's name, after "gateway" or "ingress".
const (
	external = "-external"
	// private is a whole name: that of an address on a private network.
	private      = "internal"
	modelRouting = "-model-routing"
)

// Workload is the address of a service that has no route.
func (f Finder) Workload(scheme string) v1alpha2.SourcedAddress {
	host := names.ServiceHost(f.Service.Child(llm.SuffixWorkloadService), f.Service.Namespace, f.ClusterDomain)
	return v1alpha2.SourcedAddress{Addressable: api.Addressable{URL: join(scheme, host, llm.Port, "")}}
}

func join(scheme, host string, port int32, path string) string {
	authority := net.JoinHostPort(host, strconv.Itoa(int(port)))
	if (scheme == "http" && port == 80) || (scheme == "https" && port == 443) {
		authority = authority[:strings.LastIndex(authority, ":")]
	}
	// A route's path is already escaped.
	return scheme + "://" + authority + path
}

func (f Finder) concrete(host string) string {
	if rest, ok := strings.CutPrefix(host, "*"); ok {
		return f.Wildcard + rest
	}
	return host
}

// reach names an address for how far away it works.
func (f Finder) reach(source, host string) string {
	endsIn := func(suffix string) bool { return strings.HasSuffix(host, "."+suffix) }
	ip, _ := netip.ParseAddr(host)
	switch {
	case endsIn(f.ClusterDomain):
		return source + "-" + private
	case ip.IsPrivate(), ip.IsLoopback(), ip.IsLinkLocalUnicast(), host == "localhost", endsIn("local"), endsIn("localhost"), endsIn("internal"):
		return private
	}
	return source + external
}

// models lists what a request may name. Where the header chooses the service, only a published
// name that the route can match will do.
func (f Finder) models(byHeader bool) []v1alpha2.AddressModel {
	var models []v1alpha2.AddressModel
	for _, name := range f.Service.ModelNames() {
		if _, lost := f.Lost[name]; !byHeader || (route.Matchable(name) && !lost) {
			models = append(models, v1alpha2.AddressModel{Name: f.Service.PublishedName(name)})
		}
		if !byHeader {
			models = append(models, v1alpha2.AddressModel{Name: name})
		}
	}
	return models
}

// Sort orders addresses by URL, and removes those that one origin gives twice.
func Sort(addresses []v1alpha2.SourcedAddress) []v1alpha2.SourcedAddress {
	origin := func(a v1alpha2.SourcedAddress) string {
		if a.Origin == nil {
			return ""
		}
		return a.Origin.Kind + "/" + a.Origin.Namespace + "/" + a.Origin.Name
	}
	compare := func(a, b v1alpha2.SourcedAddress) int {
		return cmp.Or(cmp.Compare(a.URL, b.URL), cmp.Compare(origin(a), origin(b)))
	}
	slices.SortStableFunc(addresses, compare)
	return slices.CompactFunc(addresses, func(a, b v1alpha2.SourcedAddress) bool { return compare(a, b) == 0 })
}

// Listeners, host names and adapters multiply, and the API server rejects a status that is too large.
const (
	maxAddresses  = 128
	maxModelBytes = 256 << 10
)

// MaxFound is how many addresses are enough to choose those for the status from.
const MaxFound = 4096

// Bound trims a list to what a status has room for, and says what it left out.
func Bound(addresses []v1alpha2.SourcedAddress) (kept []v1alpha2.SourcedAddress, notes []string) {
	if len(addresses) > maxAddresses {
		notes = append(notes, fmt.Sprintf("status.addresses lists only the first %d; choose a listener with sectionName, or use fewer host names", maxAddresses))
	}
	kept = slices.Clone(addresses[:min(len(addresses), maxAddresses)])
	size := 0
	for i := range kept {
		for _, model := range kept[i].Models {
			size += len(`{"name":""},`) + len(model.Name)
		}
		if size > maxModelBytes && i > 0 {
			kept[i].Models = nil
		}
	}
	if size > maxModelBytes {
		notes = append(notes, "status.addresses is too large to list the models at every address, so only its first entries list them; the models answer at all addresses")
	}
	return kept, notes
}

// Preferred picks status.url among sorted addresses: one that works from outside, then one under the
// service's own path, then one with the given scheme. The workload Service's is never picked.
func (f Finder) Preferred(addresses []v1alpha2.SourcedAddress, scheme string) string {
	best, bestScore := "", -1
	for _, a := range addresses {
		parsed, err := url.Parse(a.URL)
		if err != nil || a.Origin == nil {
			continue
		}
		score := 0
		for _, virtue := range []bool{
			strings.Contains(a.Name, external), route.Under(parsed.Path, route.ServicePath(f.Service)), parsed.Scheme == scheme,
		} {
			if score *= 2; virtue {
				score++
			}
		}
		if score > bestScore {
			best, bestScore = a.URL, score
		}
	}
	return best
}

// Shared picks the URL of a group, among the addresses outside the service's own path. One that needs
// no header comes first.
func (f Finder) Shared(addresses []v1alpha2.SourcedAddress, scheme string) string {
	shared := slices.DeleteFunc(slices.Clone(addresses), func(a v1alpha2.SourcedAddress) bool {
		parsed, err := url.Parse(a.URL)
		return err != nil || route.Under(parsed.Path, route.ServicePath(f.Service))
	})
	byPath := slices.DeleteFunc(slices.Clone(shared), func(a v1alpha2.SourcedAddress) bool { return strings.HasSuffix(a.Name, modelRouting) })
	return cmp.Or(f.Preferred(byPath, scheme), f.Preferred(shared, scheme))
}
