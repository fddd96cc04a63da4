package plan

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/quartet-serving/quartet/shared/pin"
)

// podsFrom takes each pod's template hash. A leading "-" is not ready, "?" has no node, and "x" is ending.
func podsFrom(words string) []corev1.Pod {
	var pods []corev1.Pod
	for word := range strings.FieldsSeq(words) {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{hashLabel: strings.TrimLeft(word, "-?x")}}}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		switch word[0] {
		case '-':
			pod.Status.Conditions = nil
		case '?':
			pod.Status.Phase = corev1.PodPending
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
		case 'x':
			pod.DeletionTimestamp = &metav1.Time{}
		}
		pods = append(pods, pod)
	}
	return pods
}

func TestHandover(t *testing.T) {
	// A pass is one reconcile of a Deployment of two. Want is "holds" the old pods, "frees" them or
	// "none", and then the pods that the Service selects, if not all.
	type pass struct {
		after      time.Duration
		pods, want string
		edit       bool
	}
	const both = "old old new new"
	begin := pass{pods: "old old", want: "holds"}
	for name, test := range map[string]struct {
		strategy appsv1.DeploymentStrategy
		passes   []pass
	}{
		"old pods end only once they have been out of the Service for a while": {passes: []pass{
			begin, {after: time.Hour, pods: "old old new -new", want: "holds"},
			{pods: both, want: "holds new"}, {after: time.Hour, pods: both, want: "holds new"},
			{after: drain - 1, pods: both, want: "holds new"}, {after: 1, pods: both, want: "frees new"},
			{pods: "xold old new new", want: "frees new"}, {pods: "xold xold new new", want: "none"},
		}},
		"a new pod that fails brings the old ones back": {passes: []pass{
			begin, {pods: both, want: "holds new"}, {pods: both, want: "holds new"},
			{after: drain, pods: "old old new -new", want: "holds"}, {pods: both, want: "holds new"},
		}},
		"an edit that mends failing pods keeps it going": {passes: []pass{
			begin, {pods: "old old -bad -bad", edit: true, want: "holds"}, {pods: both, want: "holds new"},
		}},
		"an edit that would replace the selected pods brings the old ones back": {passes: []pass{
			begin, {pods: both, want: "holds new"}, {pods: both, edit: true, want: "holds"}, {pods: both, want: "holds"},
			{pods: "old old xnew xnew next next", want: "holds next"},
		}},
		"so does a return to the template of pods that were skipped": {passes: []pass{
			begin, {pods: both, edit: true, want: "holds"}, {pods: "old old -next -next", edit: true, want: "holds"}, {pods: both, want: "holds new"},
		}},
		"an edit that replaces no pod only delays it": {passes: []pass{
			begin, {pods: both, edit: true, want: "holds"}, {after: drain, pods: both, want: "holds new"},
		}},
		"an edit once the old pods are ending ends it": {passes: []pass{
			begin, {pods: both, want: "holds new"}, {pods: both, want: "holds new"}, {after: drain, pods: both, want: "frees new"},
			{pods: both, edit: true, want: "none"},
		}},
		"a lasting lack of room ends it": {passes: []pass{
			begin, {after: roomWait, pods: "old old new ?new", want: "holds"}, {after: 1, pods: "old old new ?new", want: "none"},
		}},
		"there is none without a ready pod": {passes: []pass{{pods: "-old -old", want: "none"}}},
		"there is none under Recreate": {
			strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}, passes: []pass{{pods: "old old", want: "none"}},
		},
		"there is none if no extra pod is allowed": {
			strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("0%"))}},
			passes:   []pass{{pods: "old old", want: "none"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			spec := appsv1.DeploymentSpec{Replicas: new(int32(2)), Strategy: test.strategy}
			live, now, template := serving{deployment: &appsv1.Deployment{Spec: spec}}, time.Unix(1e9, 0), "a"
			for i, p := range test.passes {
				if now, live.pods = now.Add(p.after), podsFrom(p.pods); p.edit {
					template += "'"
				}
				want := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{pin.TemplateAnnotation: template}}, Spec: spec}
				service := &corev1.Service{Spec: corev1.ServiceSpec{Selector: map[string]string{}}}
				live.handOver(want, service, i == 0, now)
				live.deployment, live.service = want, service

				got := "none"
				if want.Spec.MinReadySeconds > 0 {
					got = "holds"
				} else if want.Annotations[handoverAnnotation] != "" {
					got = "frees"
				}
				if diff := cmp.Diff(p.want, strings.TrimSpace(got+" "+service.Spec.Selector[hashLabel])); diff != "" {
					t.Fatalf("pass %d (-want +got):\n%s", i, diff)
				}
			}
		})
	}
}

func TestAServiceKeepsThePortOfPodsThatAreStarting(t *testing.T) {
	service := func(port int32) *corev1.Service {
		return &corev1.Service{Spec: corev1.ServiceSpec{Selector: map[string]string{}, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(port)}}}}
	}
	// Each case gives the pods of one reconcile after another, and then the port and the pods that the Service leads to.
	for name, test := range map[string]struct {
		pods []string
		want string
		// mayGo is the strategy's maxUnavailable.
		replicas, mayGo int32
	}{
		"while no pod is ready":       {[]string{"-old", "-old -new"}, "8080 old", 1, 0},
		"when the old pod is first":   {[]string{"-old", "-old -new", "old -new"}, "8080 old", 1, 0},
		"until the new one follows":   {[]string{"-old", "old -new", "old new"}, "9081 new", 1, 0},
		"unless the new pod is first": {[]string{"-old", "-old new"}, "9081 ", 1, 0},
		"unless the old pod has gone": {[]string{"-old", "xold -new"}, "9081 ", 1, 0},

		"if some of the pods may go":   {[]string{"-old -old"}, "8080 old", 2, 1},
		"unless a new one has no room": {[]string{"-old -old", "-old -old ?new"}, "9081 ", 2, 1},
		"unless all may go":            {[]string{"-old"}, "9081 ", 1, 1},
	} {
		spec := appsv1.DeploymentSpec{Replicas: &test.replicas}
		spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(test.mayGo))}
		live := serving{deployment: &appsv1.Deployment{Spec: spec}, service: service(8080)}
		for i, pods := range test.pods {
			want, front := &appsv1.Deployment{Spec: spec}, service(9081)
			live.pods = podsFrom(pods)
			live.handOver(want, front, i == 0, time.Unix(1e9, 0))
			live.deployment, live.service = want, front
		}
		if got := live.service.Spec.Ports[0].TargetPort.String() + " " + live.service.Spec.Selector[hashLabel]; got != test.want {
			t.Errorf("%s: the Service leads to %q, want %q", name, got, test.want)
		}
	}
}
