// Package apipath says what a request to the API server is about, with the server's own parser.
package apipath

import (
	"net/http"
	"net/url"
	"regexp"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

var (
	parser = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	// withoutPrefix leaves out the prefix of a cluster that is reached through a proxy, which the parser does not expect.
	withoutPrefix = regexp.MustCompile(`/apis?/.*`)
)

// Parse returns the group, resource, subresource, namespace and name in a URL's path. They are empty for
// a path that names no resource, such as discovery's.
func Parse(path string) request.RequestInfo {
	info, err := parser.NewRequestInfo(&http.Request{Method: http.MethodPut, URL: &url.URL{Path: withoutPrefix.FindString(path)}})
	if err != nil || !info.IsResourceRequest {
		return request.RequestInfo{}
	}
	return *info
}
