package claims

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/quartet-serving/quartet/internal/claims/modelname"
)

// Address is a set of requests that a route takes. An exact path and a prefix are one address, since
// a gateway sends that path to only one of them.
type Address struct {
	modelname.Place
	// Host is empty for every host, and may start with a wildcard.
	Host string
	// Path has no trailing slash, so the root is empty.
	Path string
	// Conditions are what else a request must have, such as "header name=value", sorted and one to a line.
	Conditions string
}

func (a Address) String() string {
	var parts []string
	if a.Host != "" {
		parts = append(parts, "host "+a.Host)
	}
	if a.Path != "" || len(parts)+len(a.Conditions) == 0 {
		parts = append(parts, fmt.Sprintf("path %.300s", cmp.Or(a.Path, "/")))
	}
	for _, condition := range a.conditions() {
		parts = append(parts, fmt.Sprintf("%.300s", condition))
	}
	text := strings.Join(parts[:min(len(parts), 4)], " with ")
	if a.Gateway == "" {
		return text
	}
	return text + " on Gateway " + a.Gateway
}

func (a Address) conditions() []string {
	return strings.FieldsFunc(a.Conditions, func(r rune) bool { return r == '\n' })
}

// Under reports whether the address's path is the prefix itself, or lies beneath it.
func (a Address) Under(prefix string) bool { return strings.HasPrefix(a.Path+"/", prefix+"/") }

// A digest stands for an address on all listeners of its Gateway. It keeps the status small, whatever
// the number and the length of a service's addresses.
type digest string

func digestOf(parts ...string) digest {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return digest(base64.RawURLEncoding.EncodeToString(sum[:9]))
}

// A claimKey is an address as the status holds it.
type claimKey struct {
	digest   digest
	listener string
}

func (a Address) claimKey() claimKey {
	return claimKey{digestOf(a.Gateway, a.Host, a.Path, a.Conditions), a.Listener}
}

func (s claimKey) place() modelname.Place { return modelname.Place{Listener: s.listener} }

// wider yields the addresses that would get a's requests if no route had a, in a gateway's order of precedence.
// It leaves out a default route, which takes every request for a wildcard or for any host: were that an
// address with others inside it, its owner could keep everyone else off the Gateway.
func (a Address) wider() iter.Seq[Address] {
	conditions := slices.Compact(slices.Concat([]string{a.Conditions}, a.conditions(), []string{""}))
	return func(yield func(Address) bool) {
		for _, host := range widerHosts(a.Host) {
			for _, path := range widerPaths(a.Path) {
				for _, condition := range conditions {
					b := Address{a.Place, host, path, condition}
					isDefault := path == "" && condition == "" && (host == "" || host[0] == '*')
					if b != a && !isDefault && !yield(b) {
						return
					}
				}
			}
		}
	}
}

func widerHosts(host string) []string {
	hosts := []string{host}
	for i := range len(host) {
		if host[i] == '.' {
			hosts = append(hosts, "*"+host[i:])
		}
	}
	return slices.Compact(append(hosts, ""))
}

func widerPaths(path string) []string {
	paths := []string{path}
	for i := len(path) - 1; i >= 0; i-- {
		if path[i] == '/' {
			paths = append(paths, path[:i])
		}
	}
	return paths
}

// cost is about how many bytes it takes to look up all that is wider than a.
func (a Address) cost() int {
	lookups := (strings.Count(a.Host, ".") + 2) * (strings.Count(a.Path, "/") + 1) * (strings.Count(a.Conditions, "\n") + 2)
	return lookups * (len(a.Gateway) + len(a.Host) + len(a.Path) + len(a.Conditions))
}

// addsNamespace reports whether a is narrower than wide by a namespace's name, as the default paths and
// the model header are. Such requests were never meant for anyone else.
func (a Address) addsNamespace(wide Address, namespace string) bool {
	added := strings.TrimPrefix(a.Path, wide.Path) + "/"
	for _, condition := range a.conditions() {
		if !slices.Contains(wide.conditions(), condition) {
			added += " " + condition
		}
	}
	return strings.Contains(added, "/"+namespace+"/")
}
