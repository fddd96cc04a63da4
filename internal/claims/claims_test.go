package claims

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/internal/claims/modelname"
)

func TestWhatASecondNamespaceMayHave(t *testing.T) {
	for name, tc := range map[string]struct {
		first, second string
		denied        bool
	}{
		"the same path":                    {"/chat", "/chat", true},
		"the same path with a slash":       {"/chat", "/chat/", true},
		"a path inside":                    {"/chat", "/chat/v1/completions", true},
		"a path that only starts alike":    {"/chat", "/chatter", false},
		"a path around":                    {"/chat/v1", "/chat", false},
		"the path with a header":           {"/chat", "/chat content-type=application/json", true},
		"the path on one host":             {"/chat", "a.example.com/chat", true},
		"the same host":                    {"a.example.com/", "a.example.com/", true},
		"a path on the host":               {"a.example.com/", "a.example.com/v1", true},
		"a path under a wildcard":          {"*.example.com/v1", "a.example.com/v1", true},
		"the path on another host":         {"a.example.com/v1", "b.example.com/v1", false},
		"the same header in capitals":      {"/ model=a", "/v1 MODEL=a", true},
		"the header and one more":          {"/v1 model=a", "/v1 model=a accept=json", true},
		"another value of the header":      {"/v1 model=a", "/v1 model=b", false},
		"anything beside a default route":  {"/", "/chat", false},
		"a host beside a wildcard's":       {"*.example.com/", "a.example.com/", false},
		"a second default route":           {"/", "/", true},
		"its namespace's path":             {"/publishers", "/publishers/two/models/chat", false},
		"its namespace's model header":     {"/v1", "/v1/completions model=publishers/two/models/chat", false},
		"a path that had its name already": {"/one/two", "/one/two/v1", true},
		"another Gateway":                  {"/chat", "private|/chat", false},
		"another listener":                 {"public#http|/chat", "public#https|/chat", false},
		"one listener of all":              {"/chat", "public#https|/chat", true},
		"all listeners":                    {"public#https|/chat", "/chat", true},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			first, second := c.create("one/secret", tc.first), c.create("two/b", tc.second)
			c.expect(first, tc.first)
			if denied := second.live == nil; denied != tc.denied {
				t.Fatalf("denied is %v", denied)
			}
			if p := Problem(second.verdict.Denied, "fix"); tc.denied && (strings.Contains(p.Message, "secret") || !strings.Contains(p.Message, "another namespace")) {
				t.Errorf("the message is %q", p.Message)
			}
			c.remove(first)
			c.expect(second, tc.second)
		})
	}
}

func TestAnOlderServiceCannotTakeAnAddressByAnEdit(t *testing.T) {
	c := newCluster(t)
	old, young := c.create("a/old", "/old"), c.create("b/young", "/young")
	c.edit(old, "/old", "/young")
	c.restart()
	c.settle(young, old)
	c.expect(old, "/old")
	c.expect(young, "/young")
}

func TestWideningToAllListenersTakesNone(t *testing.T) {
	c := newCluster(t)
	old, young := c.create("a/old", "public#http|/x"), c.create("b/young", "public#https|/x")
	c.edit(old, "/x")
	c.expect(young, "public#https|/x")
	c.expect(old)
}

func TestASuccessorInheritsAheadOfThoseWhoWait(t *testing.T) {
	c := newCluster(t)
	first, second, third := c.create("z/v1", "/x"), c.create("y/second", "/x"), c.create("x/third", "/x")
	successor := c.create("z/v2", "/x")
	if got := successor.verdict.Denied[0].Holder; got != "Service v1" {
		t.Errorf("the holder is %q", got)
	}
	c.remove(first)
	c.expect(successor, "/x")
	c.expect(second)
	c.remove(successor)
	c.expect(second, "/x")
	c.expect(third)
}

func TestAStoppedServiceYieldsOnlyToItsNamespace(t *testing.T) {
	c := newCluster(t)
	first, stranger := c.create("a/v1", "/x"), c.create("b/v1", "/x")
	c.stop(first, true)
	c.expect(stranger)
	c.stop(first, false)
	c.expect(first, "/x")

	successor := c.create("a/v2", "/x")
	c.stop(first, true)
	c.stop(first, false)
	c.expect(successor, "/x")
	c.expect(first)
}

func TestAReadyCopyComesBeforeAnUnreadyOne(t *testing.T) {
	c := newCluster(t)
	first, unready, ready := c.create("a/v1", "/x"), c.create("a/v2", "/x"), c.create("a/v3", "/x")
	c.markReady(ready)
	c.expect(first, "/x")
	c.remove(first)
	c.expect(ready, "/x")
	c.expect(unready)
}

func TestAGroupHoldsTogether(t *testing.T) {
	c := newCluster(t)
	stable, canary := c.add("a/stable", "/x"), c.add("a/canary", "/x")
	canary.share = "g"
	c.settle(stable, canary)
	c.expect(canary)
	stable.share = "g"
	c.settle(stable)
	c.expect(stable, "/x")
	c.expect(canary, "/x")
	canary.share = ""
	c.settle(canary)
	c.expect(stable, "/x")
	c.expect(canary)
}

func TestAMemberThatDropsItsRouteTakesNothingFromItsGroup(t *testing.T) {
	c := newCluster(t)
	older, other := c.add("a/older", "/x"), c.add("a/other", "/x")
	older.share, other.share = "g", "g"
	c.settle(older, other)
	_, err := c.claim(Request{Service: older.Unstructured, Live: []client.Object{older.live}}, c.now)
	if err != nil {
		t.Fatal(err)
	}
	c.reconcile(c.registry, other)
	c.expect(other, "/x")
}

func TestABrokenSpecKeepsItsClaims(t *testing.T) {
	c := newCluster(t)
	first, second := c.create("a/x", "/x"), c.create("b/x", "/x")
	first.broken, first.live = true, nil
	c.settle(first)
	c.expect(second)
}

func TestRoutesWithoutARecordKeepWhatTheyServe(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2, 3}, {3, 2, 1, 0}} {
		c := newCluster(t)
		all := []*service{c.add("z/older", "/x"), c.add("y/newer", "/x"), c.add("x/inside", "/x/y"), c.add("w/new", "/x")}
		for i, s := range all[:3] {
			s.live = s.wanted.DeepCopyObject().(client.Object)
			s.live.SetCreationTimestamp(metav1.NewTime(epoch.Add(time.Duration(i) * time.Second)))
		}
		for _, i := range order {
			c.settle(all[i])
		}
		c.expect(all[0], "/x")
		c.expect(all[1])
		c.expect(all[2], "/x/y")
		c.expect(all[3])
	}
}

func TestTwoProcessesThatGrantOneAddressAgree(t *testing.T) {
	for _, second := range []string{"a/b", "b/b"} {
		c := newCluster(t)
		a, b := c.add("a/z", "/x"), c.add(second, "/x")
		for _, s := range []*service{a, b} {
			alone := newRegistry(func(serviceKey) {})
			alone.observe(keyOf(s.Unstructured), s.Unstructured)
			c.reconcile(alone, s)
			c.expect(s, "/x")
		}
		c.observe(keyOf(b.Unstructured), b.Unstructured)
		c.observe(keyOf(a.Unstructured), a.Unstructured)
		c.settle()
		c.expect(a, "/x")
		c.expect(b)
	}
}

func TestASlowClockDisplacesNobody(t *testing.T) {
	c := newCluster(t)
	first := c.create("b/x", "/x")
	c.now = epoch.Add(-time.Hour)
	c.expect(c.create("a/x", "/x"))
	c.expect(first, "/x")
}

func TestADeniedHostTakesItsPathsWithIt(t *testing.T) {
	c := newCluster(t)
	c.create("a/x", "x.example.com/")
	c.expect(c.create("a/y", "x.example.com,y.example.com/grpc", "/"), "y.example.com/grpc", "/")
}

func TestAnIngressLosesOnlyTheDeniedHost(t *testing.T) {
	ingress := func(hosts ...string) *networkingv1.Ingress {
		r := &networkingv1.Ingress{Spec: networkingv1.IngressSpec{TLS: []networkingv1.IngressTLS{{Hosts: hosts}}}}
		for _, host := range hosts {
			paths := &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{Path: "/"}}}
			r.Spec.Rules = append(r.Spec.Rules, networkingv1.IngressRule{Host: host, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: paths}})
		}
		return r
	}
	c := newCluster(t)
	first, second := c.add("a/x"), c.add("a/x-predictor")
	first.wanted, second.wanted = ingress("x", "x-predictor"), ingress("x-predictor", "x-predictor-predictor")
	c.settle(first, second)
	got := second.live.(*networkingv1.Ingress).Spec
	if len(got.Rules) != 1 || !slices.Equal(got.TLS[0].Hosts, []string{"x-predictor-predictor"}) || first.live != first.wanted {
		t.Errorf("the second Ingress is %v", got)
	}
}

func TestAModelNameHasTheTimeOfItsNamespacesFirstClaim(t *testing.T) {
	c := newCluster(t)
	since := func(s *service) time.Time {
		annotations, _, _ := unstructured.NestedStringMap(s.Object, "status", "annotations")
		names := modelname.Read(annotations)
		return names.Claims[slices.IndexFunc(names.Claims, func(c modelname.Claim) bool { return c.Name == "chat" })].Since
	}
	offer := func(s *service, models ...string) *service {
		s.models = models
		c.settle(s)
		return s
	}
	old := offer(c.add("a/old", "/old"), "other")
	first := offer(c.add("b/v1", "/v1"), "base", "chat")
	claimed := since(first)
	offer(old, "chat")
	successor := offer(c.add("b/v2", "/v2"), "chat")
	c.remove(first)
	c.stop(successor, true)
	if !since(successor).Equal(claimed) || !since(old).After(claimed) {
		t.Errorf("claimed at %v; the successor has %v, and the older service %v", claimed, since(successor), since(old))
	}
}

func TestTheLimit(t *testing.T) {
	c := newCluster(t)
	s := c.create("a/x", "/x")
	huge, repetitive, attached := route("/"), route("/"+strings.Repeat("a/", 500)), route("/")
	for i := range MaxAddresses + 1 {
		huge.Spec.Hostnames = append(huge.Spec.Hostnames, gatewayv1.Hostname(fmt.Sprint("h", i)))
		repetitive.Spec.Hostnames = append(repetitive.Spec.Hostnames, "h")
		attached.Spec.ParentRefs = append(attached.Spec.ParentRefs, gatewayv1.ParentReference{Name: gatewayv1.ObjectName(fmt.Sprint("g", i))})
	}
	for name, req := range map[string]Request{
		"many addresses":              {Wanted: []client.Object{huge}},
		"one address, many times":     {Wanted: []client.Object{repetitive}},
		"a model name in many places": {Referenced: []client.Object{attached}, Models: []string{"a"}},
	} {
		req.Service = s.Unstructured
		if v, err := c.claim(req, c.now); err == nil || v.record != textsOf(s.Unstructured) {
			t.Errorf("%s: the error is %v, and the record %.100s", name, err, v.record.addresses)
		}
	}
}

func TestANewcomerCostsTheSameHoweverManyWait(t *testing.T) {
	c := newCluster(t)
	cost := func(i int) int {
		before := c.reconciles
		c.create(fmt.Sprint("a/copy-", i), "/shared", fmt.Sprint("/own-", i))
		return c.reconciles - before
	}
	cost(0)
	second := cost(1)
	for i := 2; i < 200; i++ {
		if got := cost(i); got != second {
			t.Fatalf("service %d cost %d reconciles, and the second %d", i, got, second)
		}
	}
}

// After any history, each address that is wanted has one server, unless a stopped service reserves it. No event
// takes an address from a service that it does not concern, and a restart changes nothing.
func TestRandomHistories(t *testing.T) {
	paths := []string{"/p", "/q", "/r"}
	for seed := range uint64(100) {
		random, c := rand.New(rand.NewPCG(seed, 0)), newCluster(t)
		var all []*service
		for step := range 40 {
			before := map[*service][]Address{}
			for _, s := range all {
				before[s] = s.serves()
			}
			specs := []string{paths[random.IntN(3)], paths[random.IntN(3)]}
			if action := random.IntN(6); action < 2 || len(all) == 0 {
				all = append(all, c.create(fmt.Sprintf("n%d/s%d", random.IntN(3), step), specs...))
			} else {
				i := random.IntN(len(all))
				s := all[i]
				delete(before, s)
				[]func(){
					func() { c.edit(s, specs...) }, func() { c.stop(s, len(s.GetAnnotations()) == 0) }, func() { c.markReady(s) },
					func() { all = slices.Delete(all, i, i+1); c.remove(s) },
				}[action-2]()
			}
			for s, had := range before {
				if slices.ContainsFunc(had, func(a Address) bool { return !slices.Contains(s.serves(), a) }) {
					t.Fatalf("seed %d, step %d: %s lost an address", seed, step, s.GetName())
				}
			}
			checkServers(c, all)
			if c.restart(); slices.ContainsFunc(all, func(s *service) bool { return c.reconcile(c.registry, s) }) {
				t.Fatalf("seed %d, step %d: a restart changed something", seed, step)
			}
		}
	}
}

func checkServers(c *cluster, all []*service) {
	c.Helper()
	servers, reserved := map[Address]int{}, map[claimKey]bool{}
	for _, s := range all {
		for _, a := range s.serves() {
			servers[a]++
		}
		if e := c.entries[keyOf(s.Unstructured)]; e.stopped {
			for key := range e.claims {
				reserved[key] = true
			}
		}
	}
	for _, s := range all {
		wanted, _ := Addresses(s.wanted)
		for _, a := range wanted {
			if servers[a] > 1 || (servers[a] == 0 && len(s.GetAnnotations()) == 0 && !reserved[a.claimKey()]) {
				c.Fatalf("%s has %d servers", a, servers[a])
			}
		}
	}
}

func BenchmarkClaim(b *testing.B) {
	for _, fleet := range []int{100, 10000} {
		b.Run(fmt.Sprint(fleet), func(b *testing.B) {
			c := newCluster(b)
			var s *service
			for i := range fleet {
				s = c.create(fmt.Sprintf("n%d/s", i), fmt.Sprintf("/n%d/s", i), fmt.Sprintf("/n%d/s/v1", i), fmt.Sprintf("/v1 model=publishers/n%d/m", i))
			}
			for b.Loop() {
				c.reconcile(c.registry, s)
			}
		})
	}
}
