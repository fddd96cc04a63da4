package rolling

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/pin"
)

// spec is what a simulated service asks for.
type spec struct {
	replicas       int32
	gpus           int64
	image, arg     string
	maxUnavailable int32
	rollout        string
	groups         bool
	// prefill is the argument of the prefill pods, if there are any.
	prefill string
	// prefillConsent gives them alone a maxUnavailable of 1.
	prefillConsent bool
	// onePrefill gives them one replica, and not as many as the others.
	onePrefill bool
	// scaled says that an autoscaler owns the replicas, and version is a label of a deploy tool.
	scaled  bool
	version string
	// quota is the cluster's. See there.
	quota bool
}

// world is a cluster with one service, and a controller that remembers nothing.
type world struct {
	cluster
	spec       spec
	generation int64
	settings   Settings
	budgets    []policyv1.PodDisruptionBudget
	// droppedInUse is Input.DroppedInUse.
	droppedInUse bool
	// evicted are pods that have ended, and that nothing collects.
	evicted []corev1.Pod
	// kills chooses when the controller dies. If it is nil, it never does.
	kills *rand.Rand

	// The service's status, and the role that its Service selects.
	condition       *api.Condition
	readyGeneration int64
	proven          map[string]string
	role            string
	addingPrefill   bool

	// seen is what the last reconcile was told of, and due is when it asked for the next.
	seen string
	due  time.Time

	writes int
	// fewest is the lowest number of ready pods behind the Service since the last edit.
	fewest int32
}

func newWorld(gpus int64, s spec, kills *rand.Rand) *world {
	w := &world{cluster: cluster{now: time.Unix(1e9, 0), gpus: gpus, quota: s.quota, leaders: map[types.UID]*leaders{}}, settings: SettingsOf(config.Parse(nil, "")), kills: kills}
	w.edit(func(to *spec) { *to = s })
	w.pass(5 * time.Minute)
	return w
}

func (w *world) edit(change func(*spec)) {
	before := w.spec
	change(&w.spec)
	if before.rollout = w.spec.rollout; before != w.spec {
		w.generation++
	}
	w.addingPrefill = w.addingPrefill || (w.condition != nil && before.prefill == "")
	w.fewest, w.seen = math.MaxInt32, ""
}

func (w *world) pass(d time.Duration) {
	for range d / tick {
		if news := w.news(); news != w.seen || (!w.due.IsZero() && !w.now.Before(w.due)) {
			w.seen = news
			w.reconcile()
		}
		w.step()
		w.fewest = min(w.fewest, int32(len(w.serving())))
	}
}

// news holds all that enqueues a service, so a wait that no event ends needs Plan.RecheckAfter.
func (w *world) news() string {
	news := fmt.Sprint(w.writes, w.droppedInUse)
	for _, child := range w.children {
		if live := wrap(child); live != nil {
			total, ready := live.counts(nil)
			news += fmt.Sprint(child.GetUID(), total, ready, live.health(nil, nil).OldPods, live.health(nil, nil).Current)
		}
	}
	for _, set := range w.sets {
		news += set.rejection
		for _, pod := range set.pods {
			news += fmt.Sprint(pod.UID, terminating(pod.Pod), health.Pod(&pod.Pod), len(pod.Status.InitContainerStatuses))
		}
	}
	return news
}

// serving returns the first argument of each ready pod behind the Service.
func (w *world) serving() (args []string) { return w.readyWith(w.role) }

func (w *world) readyWith(role string) (args []string) {
	for _, pod := range w.pods() {
		selected := pod.Labels["role"] == role || (role == "" && pod.Labels["role"] != "")
		if selected && health.ReadyPods([]corev1.Pod{pod}) == 1 {
			args = append(args, pod.Spec.Containers[0].Args[0])
		}
	}
	return args
}

func (w *world) history() []history.Revision {
	e := engine{Input: Input{Children: w.children}}
	e.observe()
	return e.revisions
}

func (w *world) find(want client.Object) int {
	return slices.IndexFunc(w.children, func(child client.Object) bool {
		return child.GetName() == want.GetName() && reflect.TypeOf(child) == reflect.TypeOf(want)
	})
}

func (w *world) render(name, role, arg string, groups bool) *Workload {
	s := w.spec
	if s.prefillConsent && role == "prefill" {
		s.maxUnavailable = 1
	}
	if s.onePrefill && role == "prefill" {
		s.replicas = 1
	}
	selector := map[string]string{"workload": name, "role": role}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(selector)}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Name: "main", Image: cmp.Or(s.image, "server"), Args: []string{arg},
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{gpu: *resource.NewQuantity(cmp.Or(s.gpus, 1), resource.DecimalSI)}},
	}}}}
	if s.version != "" {
		template.Labels["app.kubernetes.io/version"] = s.version
	}
	in := pin.Inputs{Hash: pin.HashInputs(s.image, s.gpus, arg, role), Rollout: s.rollout, Proven: w.proven[name]}
	out := &Workload{WasProven: in.Proven, OwnStrategy: s.maxUnavailable > 0, Consent: Consent{Field: "maxUnavailable"}, FixedReplicas: !s.scaled, Auxiliary: role == "prefill"}
	out.Unused = out.Auxiliary && w.addingPrefill
	if groups {
		want := &lwsv1.LeaderWorkerSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: lwsv1.LeaderWorkerSetSpec{Replicas: &s.replicas}}
		var running *pin.Workload
		if i := w.find(want); i >= 0 {
			live := wrap(w.children[i])
			state := live.health(nil, nil)
			running = &pin.Workload{Annotations: live.GetAnnotations(), Templates: live.templates(), Settled: state.Current, Served: state.Served, Idle: state.ScaledToZero}
		}
		out.Want, out.Outcome = want, new(pin.Resolve(want, pin.Templates{WorkerRole: &template}, running, in))
		groupSet{want}.setTemplates(out.Outcome.Templates)
		groupSet{want}.allowUnavailable(max(s.maxUnavailable, 1))
		return out
	}
	want := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{
		Replicas: &s.replicas, Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: template,
	}}
	if s.maxUnavailable > 0 {
		want.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(s.maxUnavailable))}
	}
	var live *appsv1.Deployment
	if i := w.find(want); i >= 0 {
		live = w.children[i].(*appsv1.Deployment)
	}
	out.Want, out.Outcome = want, new(pin.Deployment(want, live, in))
	return out
}

func (w *world) input() Input {
	s := w.spec
	service := &unstructured.Unstructured{Object: map[string]any{"kind": "LLMInferenceService", "spec": map[string]any{"arg": s.arg, "replicas": int64(s.replicas)}}}
	service.SetName("chat")
	service.SetGeneration(w.generation)
	in := Input{
		Service: service, Previous: w.condition, Offer: history.Offer{Models: []string{s.arg}}, Children: slices.Clone(w.children), Pods: append(w.pods(), w.evicted...),
		Rejections: w.events, Budgets: w.budgets, Settings: w.settings, Now: w.now, DroppedInUse: w.droppedInUse,
	}
	name, role := "main", "both"
	if s.groups {
		name = "groups"
	}
	if s.prefill != "" {
		role = "decode"
	}
	in.Workloads = []*Workload{w.render(name, role, s.arg, s.groups)}
	if s.prefill != "" {
		in.Workloads = append(in.Workloads, w.render("prefill", "prefill", s.prefill, false))
	}
	for _, child := range w.children {
		switch other := child.GetName(); {
		case wrap(child) == nil || other == name || child.GetLabels()[PullLabel] != "":
		case other != "prefill":
			in.Workloads[0].Replaces = append(in.Workloads[0].Replaces, child)
		case s.prefill == "":
			in.Dropped = append(in.Dropped, child)
		}
	}
	return in
}

// reconcile writes in the order that package driver does.
func (w *world) reconcile() {
	in := w.input()
	plan := Decide(in)
	if w.due = (time.Time{}); plan.RecheckAfter > 0 {
		w.due = w.now.Add(plan.RecheckAfter)
	}
	alive := true
	write := func(apply func()) {
		if alive = alive && (w.kills == nil || w.kills.IntN(3) > 0); alive {
			w.writes++
			apply()
		} else {
			// Its successor reconciles everything.
			w.seen = ""
		}
	}
	wanted := slices.Concat(plan.First, plan.Last)
	w.apply(write, plan.First...)
	for _, orphan := range plan.Orphans {
		write(func() { w.children[w.find(orphan)].SetDeletionTimestamp(new(metav1.NewTime(w.now))) })
	}
	proven := map[string]string{}
	for _, workload := range in.Workloads {
		w.apply(write, workload.Result.Object)
		wanted, proven[workload.Want.GetName()] = append(wanted, workload.Result.Object), workload.Outcome.Proven
	}
	if role := in.Workloads[0].Result.Labels["role"]; role != w.role {
		write(func() { w.role = role })
	}
	w.apply(write, plan.Last...)
	for _, child := range slices.Clone(w.children) {
		if child.GetDeletionTimestamp() == nil && !slices.ContainsFunc(wanted, func(obj client.Object) bool { return w.find(obj) == w.find(child) }) {
			write(func() { w.children = slices.Delete(w.children, w.find(child), w.find(child)+1) })
		}
	}
	condition, readyGeneration := plan.Condition, cmp.Or(plan.ReadyGeneration, w.generation)
	condition.ObservedGeneration = cmp.Or(condition.ObservedGeneration, w.generation)
	if !reflect.DeepEqual(w.condition, &condition) || w.readyGeneration != readyGeneration || !maps.Equal(w.proven, proven) {
		write(func() {
			w.condition, w.readyGeneration, w.proven = &condition, readyGeneration, proven
			w.addingPrefill = w.addingPrefill && plan.ReadyGeneration != 0
		})
	}
}

func (w *world) apply(write func(func()), objects ...client.Object) {
	for _, obj := range objects {
		want, i := obj.DeepCopyObject().(client.Object), w.find(obj)
		want.SetCreationTimestamp(metav1.NewTime(w.now))
		want.SetGeneration(1)
		if i >= 0 && (w.children[i] == obj || w.children[i].GetDeletionTimestamp() != nil) {
			continue
		}
		if d, ok := want.(*appsv1.Deployment); i < 0 || (ok && pin.SelectorsConflict(w.children[i].(*appsv1.Deployment), d)) {
			write(func() {
				want.SetUID(w.uid())
				if w.children = append(w.children, want); i >= 0 {
					w.children = slices.Delete(w.children, i, i+1)
				}
			})
			continue
		}
		if live := w.children[i]; update(live, want) {
			write(func() { w.children[i] = want })
		}
	}
}

// update makes want the next version of live, and reports whether it differs.
func update(live, want client.Object) bool {
	want.SetUID(live.GetUID())
	want.SetCreationTimestamp(live.GetCreationTimestamp())
	want.SetGeneration(live.GetGeneration())
	switch want := want.(type) {
	case *appsv1.Deployment:
		want.Status = live.(*appsv1.Deployment).Status
		if live.GetAnnotations()[pinrecord.AdoptingAnnotation] == "" && want.Annotations[pinrecord.AdoptingAnnotation] == "" {
			want.Spec.Paused = live.(*appsv1.Deployment).Spec.Paused
		}
	case *lwsv1.LeaderWorkerSet:
		want.Status = live.(*lwsv1.LeaderWorkerSet).Status
	case *appsv1.ControllerRevision:
		if !reflect.DeepEqual(want.Data, live.(*appsv1.ControllerRevision).Data) {
			panic(fmt.Sprintf("the data of %s cannot change", want.Name))
		}
	}
	if equality.Semantic.DeepEqual(live, want) {
		return false
	}
	want.SetGeneration(live.GetGeneration() + 1)
	return true
}
