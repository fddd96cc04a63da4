package controller

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/address"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/group"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/route"
	"github.com/quartet-serving/quartet/cmd/router-controller/internal/scheduler"
	"github.com/quartet-serving/quartet/internal/driver"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/parentref"
	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

// outcome is a reconcile after its writes.
type outcome struct {
	*observed
	plan
	// routesNow and poolNow are the objects in use.
	routesNow []*gatewayv1.HTTPRoute
	poolNow   *inferencev1.InferencePool
	// writeProblem ended the writes. routeRejected and poolRejected say whose it was, if either's.
	writeProblem                *problem.Problem
	routeRejected, poolRejected bool
}

// report returns the controller's part of the status.
func report(o *observed, p plan, done driver.Written) *llmstatus.Status {
	out := outcome{
		observed: o, plan: p, writeProblem: problem.From(done.WriteErr),
		routesNow: o.routesIn(done.Children), poolNow: cmp.Or(o.ownPool, managedPool(done.Children, o.service)),
	}
	if failed, ok := errors.AsType[*children.Error](done.WriteErr); ok {
		out.routeRejected = driver.IsRoute(failed.Child) || isPolicy(failed.Child)
		_, out.poolRejected = failed.Child.(*inferencev1.InferencePool)
	}
	st := out.status()

	result := scheduler.Result{Service: o.service, Rendered: p.scheduler, Children: done.Children, Pods: o.scheduler.Pods, Err: p.schedulerErr}
	if !out.routeRejected && !out.poolRejected {
		result.Err = cmp.Or(done.WriteErr, result.Err)
	}
	picker := scheduler.Report(result)
	missing := slices.Concat([]*problem.Problem{p.routesMiss.describe(routesStay), p.poolMisses.describe(poolStays)}, picker.Inputs)
	st.Conditions = slices.Concat(st.Conditions, picker.Conditions, inputsMissing(missing))
	st.Workloads = &v1alpha2.WorkloadStatus{Scheduler: picker.Workload}
	st.Annotations = labels.Merge(st.Annotations, picker.Annotations)
	return st
}

// inputsMissing returns the notice for those of some problems that are not nil.
func inputsMissing(problems []*problem.Problem) []api.Condition {
	var messages []string
	for _, p := range problems {
		if p != nil {
			messages = append(messages, p.Message)
		}
	}
	if len(messages) == 0 {
		return nil
	}
	return []api.Condition{status.Notice(llmstatus.RouterInputMissing, reasons.InputMissing, strings.Join(slices.Compact(messages), ". "))}
}

func (o outcome) status() *llmstatus.Status {
	s := o.service
	st := &llmstatus.Status{}
	finder := o.finder()
	addresses := o.addresses(finder)
	var trimmed []string
	st.URL = finder.Preferred(addresses, o.config.Ingress.URLScheme)
	st.Addresses, trimmed = address.Bound(addresses)
	if !s.WantsRouter() {
		st.Conditions = slices.Concat(o.routesReady(), o.fieldsIgnored(nil))
		return st
	}
	router := v1alpha2.RouterStatus{Gateways: o.attachments(), Scheduler: o.schedulerStatus()}
	st.Conditions = slices.Concat(o.gatewaysReady(), o.routesReady(), o.ingressesReady(), o.poolReady(), o.fieldsIgnored(trimmed))
	if len(o.routesNow) > 0 {
		st.Conditions = append(st.Conditions, group.Collision(o.rivals, finder.Lost, o.previous(llmstatus.ModelNameCollision))...)
	}
	st.Annotations = map[string]string{}
	if record := o.controllersRecord(); record != "" {
		st.Annotations[controllersKey] = record
	}
	if o.claim().Group != "" {
		var conditions []api.Condition
		if router.Group, conditions = o.groupStatus(); router.Group != nil {
			router.Group = router.Group.DeepCopy()
			router.Group.URL = finder.Shared(addresses, o.config.Ingress.URLScheme)
		}
		st.Conditions = append(st.Conditions, conditions...)
		st.Annotations[group.ClaimKey] = o.claim().String()
		if o.trial.Since != "" {
			st.Annotations[group.TrialKey] = "true"
		}
	}
	if router.Gateways != nil || router.Scheduler != nil || router.Group != nil {
		st.Router = &router
	}
	return st
}

func (o outcome) previous(conditionType string) *api.Condition {
	return status.Find(o.service.Status.Conditions, conditionType)
}

// groupStatus describes the route that is in place, which after an error is the last good one.
func (o outcome) groupStatus() (*v1alpha2.GroupStatus, []api.Condition) {
	if p := cmp.Or(o.routeProblem, o.writeProblem); p != nil {
		return ptr.Deref(o.service.Status.Router, v1alpha2.RouterStatus{}).Group, []api.Condition{status.Failed(llmstatus.GroupReady, p)}
	}
	return o.split.Status, o.split.Conditions
}

func (o outcome) finder() address.Finder {
	return address.Finder{
		Service: o.service, ModelHeader: o.config.Ingress.ModelBasedRoutingHeaderName, Lost: o.lostModels(),
		ClusterDomain: o.config.Environment.ClusterDomain, Wildcard: o.config.Environment.WildcardHostname,
	}
}

func (o outcome) addresses(finder address.Finder) (addresses []v1alpha2.SourcedAddress) {
	if !hasRoute(o.service) {
		scheme := "http"
		if o.config.Ingress.EnableLLMInferenceServiceTLS {
			scheme = "https"
		}
		addresses = append(addresses, finder.Workload(scheme))
	}
	for _, r := range o.routesNow {
		for _, parent := range parentref.All(r.Spec.ParentRefs, r.Namespace) {
			if g := o.gateways[parent.NamespacedName]; parent.IsGateway() && g.found != nil && !g.classMissing && len(addresses) < address.MaxFound {
				addresses = append(addresses, finder.OfRoute(r, parent, g.found, g.front)...)
			}
		}
	}
	for _, ingress := range o.ingresses {
		if ingress.found != nil && len(addresses) < address.MaxFound {
			addresses = append(addresses, finder.OfIngress(ingress.found)...)
		}
	}
	return address.Sort(addresses)
}

// attachments lists the Gateways that the routes attach to.
func (o outcome) attachments() []v1alpha2.ObservedGateway {
	var all []v1alpha2.ObservedGateway
	for _, r := range o.routesNow {
		routeRef := v1alpha2.ObjectReference{Group: gatewayv1.GroupName, Kind: "HTTPRoute", Namespace: r.Namespace, Name: r.Name}
		for _, parent := range parentref.All(r.Spec.ParentRefs, r.Namespace) {
			ref := v1alpha2.ObjectReference{Group: parent.Group, Kind: parent.Kind, Namespace: parent.Namespace, Name: parent.Name}
			i := slices.IndexFunc(all, func(g v1alpha2.ObservedGateway) bool { return g.ObjectReference == ref })
			if i < 0 {
				i, all = len(all), append(all, v1alpha2.ObservedGateway{ObjectReference: ref})
			}
			if parent.Section != "" && !slices.Contains(all[i].Listeners, parent.Section) {
				all[i].Listeners = append(all[i].Listeners, parent.Section)
			}
			if !slices.Contains(all[i].HTTPRoutes, routeRef) {
				all[i].HTTPRoutes = append(all[i].HTTPRoutes, routeRef)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b v1alpha2.ObservedGateway) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return all
}

func (o outcome) schedulerStatus() *v1alpha2.ObservedScheduler {
	s := o.service
	if s.Scheduler() == nil {
		return nil
	}
	observed := &v1alpha2.ObservedScheduler{InferencePool: &v1alpha2.ObjectReference{Group: llm.PoolGroupV1, Kind: pool.Kind, Name: s.PoolName()}}
	if described := o.describedPool(); described != nil && described.Spec.EndpointPickerRef != nil {
		picker := described.Spec.EndpointPickerRef
		observed.Service = &v1alpha2.ObjectReference{
			Group: string(ptr.Deref(picker.Group, "")), Kind: cmp.Or(string(picker.Kind), route.KindService), Name: string(picker.Name),
		}
	}
	return observed
}

func (o outcome) fieldsIgnored(more []string) []api.Condition {
	reason, notes := reasons.NotHonoured, slices.Concat(o.ignored, o.prunedFields(), o.gatewayNotes(), more)
	for _, g := range o.gatewaysInUse() {
		if g.hidden == nil {
			continue
		}
		what, fix := "cannot be read", g.hidden.Message
		if reason = g.hidden.Reason; reason == problem.OutOfScope {
			what, fix = "is outside the watched namespaces", "add its namespace to the chart's watchNamespaces"
		}
		notes = append(notes, fmt.Sprintf("Gateway %s %s, so its addresses, its readiness and its opt-out of model-based routing are unknown; %s", g.key, what, fix))
	}
	for i, ingress := range o.ingresses {
		if ingress.hidden != nil {
			notes = append(notes, fmt.Sprintf("spec.router.ingress.refs[%d] %s", i, ingress.hidden.Message))
		}
	}
	if len(notes) == 0 {
		return nil
	}
	return []api.Condition{status.Notice(llmstatus.RouterFieldsIgnored, reason, strings.Join(notes, ". "))}
}

func (o outcome) gatewaysInUse() []gateway {
	return o.gatewaysOf(append(route.GatewayRefs(o.service), parentRefs(o.routesNow)...))
}

// reportStopped keeps a member's claim, by which its group goes on listing it, and what is known of the
// gateways. Rejection, which may be nil, is why a child could not be deleted.
func reportStopped(stored *llmstatus.Status, rejection *problem.Problem) *llmstatus.Status {
	st := &llmstatus.Status{}
	if rejection != nil {
		st.Conditions = append(st.Conditions, status.Notice(llmstatus.RouterFieldsIgnored, rejection.Reason, rejection.Message))
	}
	for _, leaf := range llmstatus.RouterLeaves {
		if leaf != llmstatus.IngressesReady || status.Find(stored.Conditions, leaf) != nil {
			st.Conditions = append(st.Conditions, status.Stopped(leaf))
		}
	}
	st.Annotations = maps.Clone(stored.Annotations)
	maps.DeleteFunc(st.Annotations, func(key, _ string) bool { return key != group.ClaimKey && key != controllersKey })
	return st
}

// reportUnreadable keeps the last report on a service whose spec cannot be read, less what is known to be
// false: that it is stopped, and the addresses of one that has turned private.
func reportUnreadable(stored *llmstatus.Status, private bool) *llmstatus.Status {
	report := llmstatus.Router.Part(stored)
	report.Conditions = slices.DeleteFunc(report.Conditions, func(c api.Condition) bool { return c.Reason == status.ReasonStopped })
	if private && report.Router != nil && len(report.Router.Gateways) > 0 {
		report.URL, report.Addresses, report.Router = "", nil, &v1alpha2.RouterStatus{Scheduler: report.Router.Scheduler}
	}
	return report
}

func without(conditions []api.Condition, conditionType string) []api.Condition {
	return slices.DeleteFunc(conditions, func(c api.Condition) bool { return c.Type == conditionType })
}
