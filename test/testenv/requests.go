package testenv

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Request is one request that a component made of the API server.
type Request struct {
	// Verb is as RBAC names it: get, list, watch, create, update, patch, delete.
	Verb  string
	Group string
	// Resource is the plural, and is empty for discovery, where Name is the URL's path.
	Resource    string
	Subresource string
	Namespace   string
	Name        string
	// Code is the HTTP status, or 0 if there has been no answer.
	Code int
	// Message is the server's reason for a 403.
	Message string
	// Injected says that the test made the request fail, and the server never saw it.
	Injected bool
}

func (r Request) String() string {
	resource := path.Join(strings.TrimSuffix(r.Resource+"."+r.Group, "."), r.Subresource)
	return strings.TrimSpace(fmt.Sprintf("%s %s %s: %d %s", r.Verb, resource, path.Join(r.Namespace, r.Name), r.Code, r.Message))
}

// IsBackground reports whether a controller at rest may make the request: a Lease, a watch or discovery.
func (r Request) IsBackground() bool {
	return r.Resource == "leases" || r.Verb == "watch" || r.Resource == ""
}

// IsWrite reports whether the request tries to change anything but a Lease. Events count, except
// those in the system namespace, which announce an election.
func (r Request) IsWrite() bool {
	election := r.Resource == "events" && r.Namespace == SystemNamespace
	return !r.IsBackground() && !election && r.Verb != "get" && r.Verb != "list"
}

// Requests are in the order of their arrival.
type Requests []Request

// Where keeps the requests that match.
func (rs Requests) Where(match func(Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !match(r) })
}

// Foreground keeps all but Leases, watches and discovery.
func (rs Requests) Foreground() Requests {
	return rs.Where(func(r Request) bool { return !r.IsBackground() })
}

// Writes keeps the requests for which IsWrite holds.
func (rs Requests) Writes() Requests {
	return rs.Where(Request.IsWrite)
}

// In keeps the requests in one namespace.
func (rs Requests) In(namespace string) Requests {
	return rs.Where(func(r Request) bool { return r.Namespace == namespace })
}

// For keeps the requests for one resource, such as "deployments", and its subresources.
func (rs Requests) For(resource string) Requests {
	return rs.Where(func(r Request) bool { return r.Resource == resource })
}

// GomegaString prints one request to a line in a failure.
func (rs Requests) GomegaString() string {
	var text strings.Builder
	for _, r := range rs {
		text.WriteString("\n" + r.String())
	}
	return text.String()
}
