package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quartet-serving/quartet/internal/claims/modelname"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/test/fixture"
)

var (
	options = Options{Gateway: types.NamespacedName{Namespace: "kserve", Name: "public"}, Listener: "web"}
	gateway = Gateway{Address: "10.0.0.1", Listeners: []Listener{
		{Name: "web", Protocol: "HTTP", Port: 80}, {Name: "staff", Protocol: "HTTP", Port: 80, Hostname: "*.staff.example.com"}, {Name: "private", Protocol: "HTTP", Port: 81},
	}}
)

// stored describes a service's status. Its zero values are those of one that serves on the endpoint's Gateway.
type stored struct {
	id string
	// models is the base, and then the adapters.
	models string
	since  int64
	place  *modelname.Place
	// root is the Gateway's URL, and paths those under it.
	root, paths string
	notReady    string
	classic     bool
	more        string
}

func (s stored) pick(t *testing.T) Service {
	namespace, name, _ := strings.Cut(s.id, "/")
	models, place := strings.Split(cmp.Or(s.models, "chat"), ","), *cmp.Or(s.place, &modelname.Place{Gateway: "kserve/public"})
	names := modelname.Names{Base: models[0]}
	for _, model := range models {
		names.Claims = append(names.Claims, modelname.Claim{Place: place, Name: model, Since: time.Unix(s.since, 0)})
	}
	var addresses []string
	for path := range strings.FieldsSeq(cmp.Or(s.paths, "/ /"+s.id+" /"+LongName(namespace, models[0]))) {
		addresses = append(addresses, fmt.Sprintf("{url: %q, origin: {kind: Gateway, namespace: kserve, name: public}}", cmp.Or(s.root, "http://10.0.0.1")+path))
	}
	b := fixture.LLMService(namespace, name).Merge("status: {annotations: {%q: %q}, addresses: [%s], conditions: [{type: Ready, status: %q, reason: %q}]}",
		modelname.Key, names, strings.Join(addresses, ", "), map[bool]string{true: "True", false: "False"}[s.notReady == ""], s.notReady)
	pick := options.pickLLM
	if s.classic {
		pick = pickClassic
		b.Merge("status: {url: %q, annotations: {%q: /openai/v1}}", s.root, keys.OpenAIPath)
	}
	var o object
	NewWithT(t).Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(b.Merge(cmp.Or(s.more, "{}")).Obj().Object, &o)).To(Succeed())
	return pick(&o)
}

func outcome(m *Model) string {
	switch {
	case m == nil:
		return "unknown"
	case m.Target == nil:
		return m.Reason
	}
	return fmt.Sprintf("%s %s://%s%s", m.Target.Dial, m.Target.Scheme, m.Target.Host, m.Target.Path)
}

func TestWhereANameLeads(t *testing.T) {
	const (
		direct       = "10.0.0.1:80 http://10.0.0.1"
		toA, toB     = direct + "/publishers/a/models/chat/v1", direct + "/publishers/b/models/chat/v1"
		longA, longB = "publishers/a/models/chat", "publishers/b/models/chat"
		running      = "workloads: {primary: {readyReplicas: 1}}"
		asleep       = `{type: Ready, status: "False", reason: ConfigNotFound}, {type: Asleep, status: "True"}`
	)
	type want = map[string]string
	stopped, ingress := stored{id: "a/old", notReady: "Stopped", paths: " "}, &modelname.Place{Listener: "nginx"}
	for name, c := range map[string]struct {
		services []stored
		want     want
	}{
		"both names of a model and of its adapter lead to the publisher path": {
			[]stored{{id: "a/s", models: "chat,poet"}}, want{"chat": toA, longA: toA, "poet": toA, "publishers/a/models/poet": toA, "s": "unknown", "Chat": "unknown"}},
		"the short name is the first claimant's": {
			[]stored{{id: "a/s", since: 2}, {id: "b/s", since: 1}}, want{"chat": toB, longA: toA, longB: toB}},
		"a tie goes by the namespace's name": {[]stored{{id: "a/s"}, {id: "b/s"}}, want{"chat": toA}},
		"an adapter cannot take a name":      {[]stored{{id: "a/s"}, {id: "b/s", models: "mine,chat", since: 1}}, want{"chat": toA}},
		"nor can a name that looks like a long one": {
			[]stored{{id: "a/s", since: 1}, {id: "b/s", models: longA + ",publishers/c/models/chat"}}, want{longA: toA, "publishers/c/models/chat": "unknown"}},
		"a stopped service keeps the short name": {[]stored{stopped, {id: "b/s", since: 1}}, want{"chat": "Stopped", longB: toB}},
		"so does one that cannot be reached": {
			[]stored{{id: "a/s", paths: "/own"}, {id: "b/s", since: 1}}, want{"chat": "unknown", longA: "unknown", longB: toB}},
		"a successor serves under the old claim": {[]stored{stopped, {id: "b/s", since: 1}, {id: "a/new", since: 2}}, want{"chat": toA}},
		"a starting successor is the cause": {
			[]stored{stopped, {id: "a/new", notReady: "Progressing"}, {id: "a/bad", notReady: "CrashLoop"}}, want{"chat": "Progressing"}},
		"the holder of the publisher path is preferred": {[]stored{{id: "a/copy", paths: "/a/copy"}, {id: "a/s"}}, want{"chat": toA}},
		"a name that no path may hold uses the service's": {
			[]stored{{id: "a/s", models: "../x y", paths: "/a/s"}}, want{"../x y": direct + "/a/s/v1"}},
		"a path with escaped dots is not used": {
			[]stored{{id: "a/s", models: "../../b", paths: "/publishers/a/models/%2e%2e/%2e%2e/b"}}, want{"../../b": "unknown"}},
		"a tenant's host is a header, and is not dialed": {
			[]stored{{id: "a/s", root: "http://db.b.svc"}}, want{"chat": "10.0.0.1:80 http://db.b.svc/publishers/a/models/chat/v1"}},
		"a cluster-local service is hidden": {
			[]stored{{id: "a/s", more: "metadata: {labels: {networking.kserve.io/visibility: cluster-local}}"}}, want{longA: "unknown"}},
		"so is one on another Gateway": {
			[]stored{{id: "a/s", place: &modelname.Place{Gateway: "kserve/other"}}, {id: "b/s", since: 1}}, want{longA: "unknown", "chat": toB}},
		"on another listener":              {[]stored{{id: "a/s", place: &modelname.Place{Gateway: "kserve/public", Listener: "staff"}}}, want{longA: "unknown"}},
		"on another port":                  {[]stored{{id: "a/s", root: "http://10.0.0.1:81"}}, want{longA: "unknown"}},
		"or under another listener's host": {[]stored{{id: "a/s", root: "http://a.staff.example.com"}}, want{longA: "unknown"}},
		"pods that serve after a bad edit get requests": {
			[]stored{{id: "a/s", more: "status: {" + running + `, conditions: [{type: HTTPRoutesReady, status: "False", reason: InvalidSpec}]}`}}, want{"chat": toA}},
		"or after a rejected one": {
			[]stored{{id: "a/s", more: "status: {" + running + `, conditions: [{type: HTTPRoutesReady, status: "False", reason: ChildRejected}]}`}}, want{"chat": toA}},
		"or after one that adds a scheduler with a bad config": {
			[]stored{{id: "a/s", more: "status: {" + running + `, conditions: [{type: HTTPRoutesReady, status: "False", reason: InvalidSchedulerConfig}]}`}}, want{"chat": toA}},
		"or with a config that does not exist": {
			[]stored{{id: "a/s", more: "status: {" + running + `, conditions: [{type: HTTPRoutesReady, status: "False", reason: CombineBaseError}]}`}}, want{"chat": toA}},
		"or while prefill is being added": {
			[]stored{{id: "a/s", more: `status: {annotations: {"` + keys.AddingPrefill + `": "true"}, conditions: [{type: HTTPRoutesReady, status: "True"}], workloads: {primary: {readyReplicas: 1}, prefill: {readyReplicas: 0}}}`}}, want{"chat": toA}},
		"so does the activator of a model that sleeps": {
			[]stored{{id: "a/s", more: "status: {conditions: [" + asleep + `, {type: HTTPRoutesReady, status: "True"}]}`}}, want{"chat": toA}},
		"and that of an InferenceService": {
			[]stored{{id: "a/s", classic: true, root: "http://s", more: "status: {conditions: [" + asleep + `, {type: IngressReady, status: "True"}]}`}},
			want{"chat": "10.0.0.1:80 http://s/openai/v1"}},
		"also while its pod waits for a node": {
			[]stored{{id: "a/s", classic: true, root: "http://s", more: `status: {conditions: [{type: Asleep, status: "True", reason: Waking}, ` +
				`{type: Ready, status: "False", reason: Unschedulable}, {type: IngressReady, status: "False", reason: Predictor ingress not created}]}`}},
			want{"chat": "10.0.0.1:80 http://s/openai/v1"}},
		"but not while another component's does": {
			[]stored{{id: "a/s", classic: true, root: "http://s", more: `status: {conditions: [{type: Asleep, status: "True", reason: Asleep}, ` +
				`{type: Ready, status: "False", reason: Unschedulable}, {type: IngressReady, status: "False", reason: Transformer ingress not created}]}`}},
			want{"chat": "Unschedulable"}},
		"but not before their route is accepted": {
			[]stored{{id: "a/s", notReady: "WaitingForGateway", more: "status: {" + running + "}"}}, want{"chat": "WaitingForGateway"}},
		"an InferenceService is called at its URL": {
			[]stored{{id: "a/s", classic: true, root: "https://s-a.example.com", place: ingress}}, want{longA: "10.0.0.1:80 http://s-a.example.com/openai/v1"}},
		"unless it does not speak the protocol": {
			[]stored{{id: "a/s", classic: true, root: "http://s", more: `status: {annotations: {"` + keys.OpenAIPath + `": null}}`}}, want{longA: "unknown"}},
	} {
		t.Run(name, func(t *testing.T) {
			var services []Service
			for _, s := range c.services {
				services = append(services, s.pick(t))
			}
			// The order of a cache's list must not matter.
			for range 2 {
				built := options.Build(&gateway, services)
				for model, want := range c.want {
					NewWithT(t).Expect(outcome(built.Find(model))).To(Equal(want), model)
				}
				slices.Reverse(services)
			}
		})
	}
}

func TestEachModelIsListedOnce(t *testing.T) {
	built := options.Build(&gateway, []Service{
		stored{id: "a/stable", models: "chat,poet"}.pick(t), stored{id: "a/canary", models: "chat,poet"}.pick(t), stored{id: "b/s", models: "chat,sql", since: 1}.pick(t),
	})
	var listed []string
	for _, m := range built.Models {
		listed = append(listed, m.ID+"<"+m.Parent)
	}
	NewWithT(t).Expect(listed).To(HaveExactElements("chat<", "poet<chat", "publishers/b/models/chat<", "sql<publishers/b/models/chat"))
}

func TestTheOperatorsAddressesAreDialed(t *testing.T) {
	o := options
	o.GatewayAddress, o.IngressAddress = "proxy:8080", "nginx:443"
	built := o.Build(&gateway, []Service{
		stored{id: "a/s"}.pick(t), stored{id: "a/c", models: "old", classic: true, root: "https://c.example.com", place: &modelname.Place{}}.pick(t),
	})
	g := NewWithT(t)
	g.Expect(outcome(built.Find("chat"))).To(HavePrefix("proxy:8080 http://10.0.0.1/"))
	g.Expect(outcome(built.Find("old"))).To(Equal("nginx:443 https://c.example.com/openai/v1"))
}

func TestAnUnusableGatewayIsExplained(t *testing.T) {
	g, unnamed := NewWithT(t), Options{Gateway: options.Gateway}
	g.Expect(options.Build(nil, nil).Err).To(MatchError(ContainSubstring("kserve/public does not exist")))
	g.Expect(options.Build(&Gateway{Listeners: gateway.Listeners}, nil).Err).To(MatchError(ContainSubstring("no address")))
	g.Expect(unnamed.Build(&gateway, nil).Err).To(MatchError(ContainSubstring("sectionName")))
	g.Expect(unnamed.Build(&Gateway{Address: "a", Listeners: gateway.Listeners[:1]}, nil).Err).To(Succeed())
}
