package testenv

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/toolchain"
)

// ChartDir returns the chart's folder.
func ChartDir() string {
	return filepath.Join(toolchain.RepoRoot(), "charts", "quartet")
}

// Render returns what `helm template` makes of the chart, without its CRDs, as the release "quartet"
// in the given namespace. Each of values is YAML, and later ones win.
func Render(ctx context.Context, namespace string, values ...string) ([]*unstructured.Unstructured, error) {
	helm, err := toolchain.Tool(ctx, "helm")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "quartet-values-")
	if err != nil {
		return nil, fmt.Errorf("making a folder for values: %w", err)
	}
	defer os.RemoveAll(dir)

	args := []string{"template", "quartet", ChartDir(), "--namespace", namespace}
	for i, text := range values {
		encoded, err := json.Marshal(fixture.Map(text))
		if err != nil {
			return nil, fmt.Errorf("encoding values: %w", err)
		}
		file := filepath.Join(dir, fmt.Sprintf("%d.json", i))
		if err := os.WriteFile(file, encoded, 0o600); err != nil {
			return nil, fmt.Errorf("writing values: %w", err)
		}
		args = append(args, "--values", file)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, helm, args...)
	cmd.Stderr = &stderr
	manifest, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("rendering the chart: %w: %s", err, &stderr)
	}
	return fixture.Parse(string(manifest))
}

// InstallChart installs the chart with the given YAML values, or upgrades it to them, and makes any
// namespace that they name. A running component takes up its new args when it is next started.
func (e *Env) InstallChart(values ...string) {
	ginkgo.GinkgoHelper()
	release, err := Render(e.ctx, SystemNamespace, values...)
	must(err)

	for _, old := range e.release {
		if !slices.ContainsFunc(release, func(obj *unstructured.Unstructured) bool { return e.describe(obj) == e.describe(old) }) {
			must(ignoreAbsent(e.Client.Delete(e.ctx, old)))
		}
	}
	for _, obj := range release {
		if ns := obj.GetNamespace(); ns != "" && ns != SystemNamespace {
			e.ensureNamespace(ns)
		}
		must(e.createOrReplace(obj, client.FieldValidation("Strict")))
	}
	e.UseRelease(release)
}

// UseRelease takes the components' accounts and args from a release that is installed already.
func (e *Env) UseRelease(release []*unstructured.Unstructured) {
	ginkgo.GinkgoHelper()
	e.release = release
	for _, obj := range release {
		if kind := obj.GetKind(); kind == "RoleBinding" || kind == "ClusterRoleBinding" {
			e.awaitBinding(As[rbacv1.RoleBinding](obj))
		}
	}
}

// awaitBinding waits for the authorizer's cache to see a binding, lest a component meet a false 403.
func (e *Env) awaitBinding(binding *rbacv1.RoleBinding) {
	ginkgo.GinkgoHelper()
	role := fixture.Kind{APIVersion: binding.APIVersion, Name: binding.RoleRef.Kind}.Named(binding.Namespace, binding.RoleRef.Name)
	e.Get(role)
	rules, account := As[rbacv1.Role](role).Rules, binding.Subjects[0]
	i := slices.IndexFunc(rules, func(rule rbacv1.PolicyRule) bool { return len(rule.Resources) > 0 && len(rule.ResourceNames) == 0 })
	if i < 0 {
		return
	}
	await(timeout, func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + account.Namespace + ":" + account.Name,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: binding.Namespace, Verb: rules[i].Verbs[0], Group: rules[i].APIGroups[0], Resource: rules[i].Resources[0],
			},
		}}
		if err := e.Client.Create(e.ctx, review); err != nil || review.Status.Allowed {
			return err
		}
		return fmt.Errorf("binding %s is not in force", binding.Name)
	})
}

// podSpec returns the pod that the installed chart gives a component.
func (e *Env) podSpec(component Component) corev1.PodSpec {
	ginkgo.GinkgoHelper()
	for _, obj := range e.release {
		if obj.GetKind() != "Deployment" {
			continue
		}
		if pod := As[appsv1.Deployment](obj).Spec.Template.Spec; pod.Containers[0].Name == string(component) {
			return pod
		}
	}
	ginkgo.Fail(fmt.Sprintf("the chart has no %s: it must be enabled, and have the file rbac/%[1]s.yaml", component))
	return corev1.PodSpec{}
}

// SetConfig sets one key of the ConfigMap inferenceservice-config to the given text, which need not
// be valid JSON, and restores it afterwards.
func (e *Env) SetConfig(key, text string) {
	ginkgo.GinkgoHelper()
	configMap := fixture.ConfigMap.Named(SystemNamespace, "inferenceservice-config")
	e.Get(configMap)
	previous, _, err := unstructured.NestedFieldCopy(configMap.Object, "data", key)
	must(err)

	e.patch(configMap, map[string]any{"data": map[string]any{key: text}})
	ginkgo.DeferCleanup(func() { e.patch(configMap, map[string]any{"data": map[string]any{key: previous}}) })
}
