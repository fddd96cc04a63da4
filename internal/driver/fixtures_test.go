package driver

import (
	"context"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
	"github.com/quartet-serving/quartet/test/fixture"
)

// testManager serves the few calls that a driver makes of a manager that is never started.
type testManager struct {
	manager.Manager
	reader, writer client.Client
}

func (m testManager) GetClient() client.Client    { return m.writer }
func (m testManager) GetAPIReader() client.Reader { return m.reader }
func (m testManager) GetScheme() *runtime.Scheme  { return m.reader.Scheme() }
func (testManager) Add(manager.Runnable) error    { return nil }

// memoryStatus stands in for the status subresource.
type memoryStatus struct{ stored llmstatus.Status }

func (m *memoryStatus) Write(_ context.Context, _ *unstructured.Unstructured, update func(*llmstatus.Status)) (status.Change[llmstatus.Status], error) {
	before := m.stored.DeepCopy()
	update(&m.stored)
	return status.Change[llmstatus.Status]{Before: before, After: &m.stored}, nil
}

// rig is a controller whose steps return what the test sets, on a fake API server.
type rig struct {
	t       *testing.T
	server  client.Client
	service *unstructured.Unstructured
	steps   Steps[*Service, string, llmstatus.Status]
	driver  *Driver[llmstatus.Status]
	events  *events.FakeRecorder

	plan   Plan[string]
	report Report[llmstatus.Status]
	// fail makes a request such as "create a" fail.
	fail map[string]error

	requests []string
	renders  int
	written  *Written
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, fail: map[string]error{}, service: fixture.LLMService("team", "chat").Obj()}
	r.service.SetUID("chat")
	r.service.SetGeneration(1)
	send := func(verb string, obj client.Object, call func() error) error {
		request := verb + " " + obj.GetName()
		r.requests = append(r.requests, request)
		if err := r.fail[request]; err != nil {
			return err
		}
		return call()
	}
	scheme := runtime.NewScheme()
	must(t, corev1.AddToScheme(scheme))
	must(t, networkingv1.AddToScheme(scheme))
	uids := 0
	r.server = fake.NewClientBuilder().WithScheme(scheme).WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			uids++
			obj.SetUID(types.UID(strconv.Itoa(uids)))
			return send("create", obj, func() error { return c.Create(ctx, obj, opts...) })
		},
		Update: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.UpdateOption) error {
			return send("update", obj, func() error { return c.Update(ctx, obj, opts...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			return send("patch", obj, func() error { return c.Patch(ctx, obj, patch, opts...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
			return send("delete", obj, func() error { return c.Delete(ctx, obj, opts...) })
		},
	}).Build()
	r.steps = Steps[*Service, string, llmstatus.Status]{
		Observe: func(_ context.Context, s *Service) (*Service, error) { return s, nil },
		Render: func(*Service) Plan[string] {
			r.renders++
			return r.plan
		},
		Report: func(_ *Service, _ string, written Written) Report[llmstatus.Status] {
			r.written = &written
			return r.report
		},
	}
	r.writeTo(r.server)
	return r
}

// writeTo starts a new driver, as a restart would.
func (r *rig) writeTo(writer client.Client) {
	mgr := testManager{reader: r.server, writer: writer}
	watches, err := watch.NewSet(mgr, watch.Scope{})
	must(r.t, err)
	watches.ExpectNoWrites()
	r.events = events.NewFakeRecorder(100)
	r.driver = New(&app.App{Manager: mgr, Watches: watches, Events: r.events}, LLM, Options{
		Children: []children.Kind{children.Services, children.Define(&networkingv1.Ingress{}, children.Rules[*networkingv1.Ingress]{})}, Selector: ours,
	})
	r.driver.status = &memoryStatus{}
}

var ours = labels.SelectorFromSet(labels.Set{"ours": "true"})

func child(name string, port int32) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, Labels: map[string]string{"ours": "true"}},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: port}}},
	}
}

func named(name string) func(client.Object) bool {
	return func(obj client.Object) bool { return obj.GetName() == name }
}

// Reconcile lists the children from the server, in place of a cache.
func (r *rig) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var list corev1.ServiceList
	must(r.t, r.server.List(ctx, &list, client.MatchingLabelsSelector{Selector: ours}))
	var live children.Set
	for i := range list.Items {
		live = r.driver.Children.With(live, &list.Items[i])
	}
	r.requests, r.written = nil, nil
	return (&reconciler[*Service, string, llmstatus.Status]{Driver: r.driver, steps: r.steps}).reconcile(ctx, r.service.DeepCopy(), live)
}

// run reconciles once with these groups, and returns how soon it would do so again.
func (r *rig) run(groups ...Group) time.Duration {
	r.t.Helper()
	r.plan.Groups = groups
	result, err := r.Reconcile(r.t.Context(), reconcile.Request{})
	must(r.t, err)
	return result.RequeueAfter
}

// edit changes a child behind the controller's back.
func (r *rig) edit(name string, change func(*corev1.Service)) {
	r.t.Helper()
	s := child(name, 0)
	must(r.t, r.server.Get(r.t.Context(), client.ObjectKeyFromObject(s), s))
	change(s)
	wanted := s.Status
	must(r.t, r.server.Update(r.t.Context(), s))
	s.Status = wanted
	must(r.t, r.server.Status().Update(r.t.Context(), s))
}

// recorded returns the type and reason of each event since the last call.
func (r *rig) recorded() (got []string) {
	for len(r.events.Events) > 0 {
		got = append(got, strings.Join(strings.Fields(<-r.events.Events)[:2], " "))
	}
	return got
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if !reflect.DeepEqual(want, got) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
