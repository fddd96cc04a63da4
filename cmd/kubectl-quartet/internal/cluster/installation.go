package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/shared/app"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/watch"
)

// DefaultNamespace is where Quartet and KServe run unless they are told otherwise.
const DefaultNamespace = "kserve"

// Installation is one release of the chart.
type Installation struct {
	Namespace string
	// Controllers holds the Deployment of each controller that is enabled, by the controller's name.
	Controllers map[string]*appsv1.Deployment
}

// Installation finds Quartet in the given namespace. With none, it looks in the default one and then
// everywhere. If it finds nothing, or may not look, the result has no controllers.
func (c *Cluster) Installation(ctx context.Context, namespace string) (Installation, error) {
	none := Installation{Namespace: cmp.Or(namespace, DefaultNamespace)}
	for _, where := range slices.Compact([]string{none.Namespace, namespace}) {
		var list appsv1.DeploymentList
		if err := c.List(ctx, &list, client.InNamespace(where), client.MatchingLabels{llm.LabelName: "quartet"}); err != nil && !apierrors.IsForbidden(err) {
			return none, fmt.Errorf("look for Quartet's controllers: %w", err)
		}
		switch found := Installations(list.Items); len(found) {
		case 0:
		case 1:
			return slices.Collect(maps.Values(found))[0], nil
		default:
			return none, ArgumentError{fmt.Errorf("there is a Quartet in each of the namespaces %s; choose one with --system-namespace",
				strings.Join(slices.Sorted(maps.Keys(found)), ", "))}
		}
	}
	return none, nil
}

// Installations picks the controllers out of some Deployments, by namespace.
func Installations(deployments []appsv1.Deployment) map[string]Installation {
	found := map[string]Installation{}
	for i := range deployments {
		d := &deployments[i]
		name := d.Labels[llm.LabelComponent]
		isController := slices.ContainsFunc(Controllers(), func(c app.Component) bool { return c.Name == name })
		if !isController || d.Labels[llm.LabelName] != "quartet" || len(d.Spec.Template.Spec.Containers) == 0 {
			continue
		}
		if _, ok := found[d.Namespace]; !ok {
			found[d.Namespace] = Installation{Namespace: d.Namespace, Controllers: map[string]*appsv1.Deployment{}}
		}
		found[d.Namespace].Controllers[name] = d
	}
	return found
}

// Controllers lists all four.
func Controllers() []app.Component { return slices.Concat(LLM.Controllers, Classic.Controllers) }

// Runs reports whether the installation has the controller that runs a kind's pods.
func (i Installation) Runs(kind *Kind) bool { return i.Controllers[kind.Controllers[0].Name] != nil }

// Flag returns the last value that any controller gives to a flag, written as --name=value.
func (i Installation) Flag(name string) (value string) {
	for _, controller := range slices.Sorted(maps.Keys(i.Controllers)) {
		for _, arg := range i.Controllers[controller].Spec.Template.Spec.Containers[0].Args {
			if given, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
				value = given
			}
		}
	}
	return value
}

// Env returns the variables that the controllers are given as plain values.
func (i Installation) Env() map[string]string {
	env := map[string]string{}
	for _, controller := range slices.Sorted(maps.Keys(i.Controllers)) {
		for _, variable := range i.Controllers[controller].Spec.Template.Spec.Containers[0].Env {
			if variable.ValueFrom == nil {
				env[variable.Name] = variable.Value
			}
		}
	}
	return env
}

// Scope is the part of the cluster that the controllers see.
func (i Installation) Scope() watch.Scope {
	return watch.Scope{SystemNamespace: i.Namespace, Namespaces: strings.FieldsFunc(i.Flag("watch-namespaces"), func(r rune) bool { return r == ',' })}
}

// Serves reports whether the controllers watch a namespace.
func (i Installation) Serves(namespace string) bool {
	watched := i.Scope().Namespaces
	return len(watched) == 0 || slices.Contains(watched, namespace)
}

// KServeNamespace is where the controllers look for a running KServe.
func (i Installation) KServeNamespace() string {
	return cmp.Or(i.Flag("kserve-namespace"), DefaultNamespace)
}

// PodsOf lists the pods of any Deployment, without those that have ended.
func (c *Cluster) PodsOf(ctx context.Context, d *appsv1.Deployment) ([]corev1.Pod, error) {
	selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, fmt.Errorf("list the pods of Deployment %s: %w", d.Name, err)
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return health.PodEnded(&pod) }), nil
}
