// Package scheduler owns what runs a service's endpoint picker: its Deployment, Service, ServiceAccount,
// permissions and Leases, the tokenizer, and the revisions and budgets of both. It only reads users' ServiceAccounts and Secrets. The pool
// that the picker serves is the router's.
//
// A reconcile is Observe, Render, a write of Rendered.Objects, and Report. A service that
// is stopped or has no managed scheduler renders nothing, and pruning does the rest. The ClusterRoleBindings
// that schedulers share have controllers of their own: see ControlBindings.
package scheduler

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/rolling"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/watch"
)

const (
	suffixDeployment     = "-kserve-router-scheduler"
	suffixServiceAccount = "-epp-sa"
	suffixRole           = "-epp-role"
	suffixRoleBinding    = "-epp-rb"

	defaultServiceAccount = "default"
	serviceKind           = "Service"

	templateField  = "spec.router.scheduler.template"
	tokenizerField = "spec.router.scheduler.tokenizer.template"
)

// Kinds are the kinds of child that Render makes.
var Kinds = append([]children.Kind{
	children.ServiceAccounts, children.Roles, children.RoleBindings, children.Services, children.Deployments,
	// A Lease's spec is the pickers'. Under KServe they made the Lease themselves, with no owner.
	children.Define(&coordinationv1.Lease{}, children.Rules[*coordinationv1.Lease]{
		Keep:     func(live, want *coordinationv1.Lease) { want.Spec = *live.Spec.DeepCopy() },
		Restless: true,
		Adopt:    true,
	}),
}, rolling.Kinds...)

// Watch declares what Observe and llm.ListPods read, and returns the source of pods' events.
func Watch(watches *watch.Set) source.Source {
	watches.Named(watch.Kind{Object: &corev1.ServiceAccount{}})
	watches.Named(watch.Kind{Object: &corev1.Secret{}})
	return llm.WatchPods(watches, llm.RouterChildren)
}

// Available reports whether a service's children include an endpoint picker that takes requests.
func Available(s *llm.Service, set children.Set) bool {
	picker := children.Get[appsv1.Deployment](set, s.Child(suffixDeployment))
	return picker != nil && health.Deployment(picker, health.Elected).HasReadyPod
}

// SpeaksTLS reports whether the picker that is to run serves gateways over TLS, as it does unless
// told not to. After a failed Render, that is the live one.
func SpeaksTLS(s *llm.Service, r Rendered, live children.Set) bool {
	picker := cmp.Or(r.pickerDeployment, children.Get[appsv1.Deployment](live, s.Child(suffixDeployment)))
	if picker == nil {
		return false
	}
	on, given := commandLine(&picker.Spec.Template.Spec).Switch(tlsFlag)
	return on || !given
}

// Runs reports whether a service's children include an endpoint picker, wanted or not.
func Runs(s *llm.Service, set children.Set) bool {
	return children.Get[appsv1.Deployment](set, s.Child(suffixDeployment)) != nil
}
