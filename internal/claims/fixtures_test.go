package claims

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/names"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// route reads addresses such as "host/path", "/path name=value" or "gateway#listener|/path". Host and
// parent are those of the first.
func route(specs ...string) *gatewayv1.HTTPRoute {
	r := &gatewayv1.HTTPRoute{}
	for i, spec := range specs {
		parent := "public"
		if before, after, ok := strings.Cut(spec, "|"); ok {
			parent, spec = before, after
		}
		words := strings.Fields(spec)
		host, path, _ := strings.Cut(words[0], "/")
		if i == 0 {
			name, section, _ := strings.Cut(parent, "#")
			r.Spec.ParentRefs = []gatewayv1.ParentReference{{Namespace: new(gatewayv1.Namespace("system")), Name: gatewayv1.ObjectName(name), SectionName: new(gatewayv1.SectionName(section))}}
			for host := range strings.FieldsFuncSeq(host, func(r rune) bool { return r == ',' }) {
				r.Spec.Hostnames = append(r.Spec.Hostnames, gatewayv1.Hostname(host))
			}
		}
		match := gatewayv1.HTTPRouteMatch{Path: &gatewayv1.HTTPPathMatch{Value: new("/" + path)}}
		for _, header := range words[1:] {
			name, value, _ := strings.Cut(header, "=")
			match.Headers = append(match.Headers, gatewayv1.HTTPHeaderMatch{Name: gatewayv1.HTTPHeaderName(name), Value: value})
		}
		r.Spec.Rules = append(r.Spec.Rules, gatewayv1.HTTPRouteRule{Matches: []gatewayv1.HTTPRouteMatch{match}})
	}
	return r
}

// A service is one in a simulated cluster.
type service struct {
	*unstructured.Unstructured
	wanted, live client.Object
	models       []string
	share        string
	broken       bool
	verdict      Verdict
}

// A cluster reconciles a service only when it is edited or enqueued, as a controller does.
type cluster struct {
	testing.TB
	*registry
	now      time.Time
	services map[serviceKey]*service
	queue    []serviceKey
	// reconciles counts them.
	reconciles int
}

func newCluster(t testing.TB) *cluster {
	c := &cluster{TB: t, now: epoch, services: map[serviceKey]*service{}}
	c.restart()
	return c
}

// restart loses all that is not in a status.
func (c *cluster) restart() {
	c.registry = newRegistry(func(key serviceKey) {
		if !slices.Contains(c.queue, key) {
			c.queue = append(c.queue, key)
		}
	})
	for key, s := range c.services {
		c.observe(key, s.Unstructured)
	}
}

// add stores a service, given as namespace/name, and does not reconcile it.
func (c *cluster) add(name string, specs ...string) *service {
	namespace, name, _ := strings.Cut(name, "/")
	s := &service{Unstructured: &unstructured.Unstructured{Object: map[string]any{"kind": "Service"}}, wanted: route(specs...)}
	c.now = c.now.Add(time.Second)
	s.SetNamespace(namespace)
	s.SetName(name)
	s.SetUID(types.UID(c.now.String()))
	s.SetCreationTimestamp(metav1.NewTime(c.now))
	c.services[keyOf(s.Unstructured)] = s
	c.observe(keyOf(s.Unstructured), s.Unstructured)
	return s
}

func (c *cluster) create(name string, specs ...string) *service {
	s := c.add(name, specs...)
	c.settle(s)
	return s
}

func (c *cluster) edit(s *service, specs ...string) {
	s.wanted = route(specs...)
	c.settle(s)
}

func (c *cluster) stop(s *service, stopped bool) {
	s.SetAnnotations(nil)
	if stopped {
		s.SetAnnotations(map[string]string{names.StopAnnotation: "true"})
	}
	c.settle(s)
}

func (c *cluster) markReady(s *service) {
	_ = unstructured.SetNestedSlice(s.Object, []any{map[string]any{"type": "Ready", "status": "True"}}, "status", "conditions")
	c.observe(keyOf(s.Unstructured), s.Unstructured)
	c.settle()
}

func (c *cluster) remove(s *service) {
	delete(c.services, keyOf(s.Unstructured))
	c.observe(keyOf(s.Unstructured), nil)
	c.settle()
}

func (c *cluster) settle(edited ...*service) {
	c.Helper()
	for _, s := range edited {
		c.enqueue(keyOf(s.Unstructured))
	}
	for limit := c.reconciles + 100*(len(c.services)+1); len(c.queue) > 0; {
		key := c.queue[0]
		c.queue = c.queue[1:]
		if s := c.services[key]; s != nil && c.reconcile(c.registry, s) {
			c.observe(key, s.Unstructured)
			c.enqueue(key)
		}
		if c.reconciles > limit {
			c.Fatal("the claims do not settle")
		}
	}
}

// reconcile reports whether it wrote anything.
func (c *cluster) reconcile(r *registry, s *service) bool {
	c.Helper()
	c.reconciles, c.now = c.reconciles+1, c.now.Add(time.Millisecond)
	req := Request{Service: s.Unstructured, Keep: s.broken, Share: s.share, Models: s.models}
	if s.live != nil {
		req.Live = []client.Object{s.live}
	}
	next := s.live
	if names.Stopped(s) {
		next = nil
	} else if !s.broken {
		next, req.Wanted = s.wanted, []client.Object{s.wanted}
	}
	var err error
	if s.verdict, err = r.claim(req, c.now); err != nil {
		c.Fatal(err)
	}
	served, stored := s.serves(), textsOf(s.Unstructured)
	s.live = s.verdict.Without(next)
	_ = unstructured.SetNestedStringMap(s.Object, s.verdict.Record(nil), "status", "annotations")
	return stored != textsOf(s.Unstructured) || !slices.Equal(served, s.serves())
}

func (s *service) serves() []Address {
	all, _ := Addresses(s.live)
	return all
}

// expect checks that a service's route has exactly these addresses.
func (c *cluster) expect(s *service, specs ...string) {
	c.Helper()
	want, _ := Addresses(route(specs...))
	if got := s.serves(); !slices.Equal(got, want) {
		c.Errorf("%s/%s serves %q, want %q", s.GetNamespace(), s.GetName(), got, want)
	}
}
