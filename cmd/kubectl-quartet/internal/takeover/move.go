package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/crds"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/terminal"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	guard "github.com/quartet-serving/quartet/shared/takeover"
	"github.com/quartet-serving/quartet/shared/watch"
)

// The steps that others ask about.
const (
	stepStop   = "stop-kserve"
	stepCRDs   = "apply-crds"
	stepVerify = "verify"
)

func (t *Takeover) moveSteps(plan *Plan) []*Step {
	k := t.kserve
	return slices.DeleteFunc([]*Step{
		{Name: "save", Description: "Save KServe's objects in namespace " + t.Installation.Namespace + ", as the way back", after: t.saveWayBack},
		onlyIf(len(k.Releases) > 0, &Step{
			Name: "forget-releases", Description: "Make Helm forget " + and(k.releaseNames()) + ", so that no uninstall can delete the services",
			write: deleteAll(k.Releases),
		}),
		onlyIf(len(k.unmigrated()) > 0, &Step{Name: "migrate-storage", Description: "Store every LLM service and config as v1alpha2", write: k.migrateStorage}),
		{Name: stepStop, Description: "Stop KServe" + scaling(k.Deployments), before: t.saveBaseline, write: k.stop, after: t.awaitKServeStopped},
		onlyIf(len(k.Webhooks) > 0, &Step{
			Name: "delete-webhooks", Description: "Delete KServe's " + terminal.Count(len(k.Webhooks), "webhook configuration"), write: deleteAll(k.Webhooks),
		}),
		{
			Name: stepCRDs, Description: fmt.Sprintf("Apply Quartet's %d CRDs, which lets its controllers start", len(k.crdKinds())), write: k.applyCRDs,
			after: func(ctx context.Context) error { return t.awaitGuard(ctx, guard.ForeignCRD) },
		},
		{Name: stepVerify, Description: "Check that LLM pods are the same, and that Ready services are still Ready", after: func(ctx context.Context) error {
			return t.verify(ctx, plan)
		}},
	}, func(s *Step) bool { return s == nil })
}

func onlyIf(needed bool, step *Step) *Step {
	if !needed {
		return nil
	}
	return step
}

func and(names []string) string {
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}

func scaling(deployments []object) string {
	if len(deployments) == 0 {
		return ": make sure that it holds no Lease"
	}
	return ": scale " + and(namesOf(deployments)) + " to zero"
}

// saveWayBack reads KServe's objects again, since the question before it may have waited long for its answer.
// The journal is created when this step is recorded, so it never exists without the way back.
func (t *Takeover) saveWayBack(ctx context.Context) error {
	now, err := findKServe(ctx, t.Cluster, t.Installation)
	if err != nil {
		return err
	}
	names := func(k *kserve) []string { return namesOf(slices.Concat(k.Deployments, k.CRDs, k.Webhooks, k.Releases)) }
	if !slices.Equal(names(now), names(t.kserve)) {
		return errors.New("KServe's objects have changed since the plan was made")
	}
	*t.kserve = *now
	t.journal = newJournal(t.Installation.Namespace)
	return t.journal.save(ctx, t.Cluster, wayBack, t.kserve)
}

func deleteAll(objects []object) func(context.Context, client.Client) error {
	return func(ctx context.Context, c client.Client) error {
		for _, obj := range objects {
			if err := c.Delete(ctx, obj.DeepCopy()); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("delete %s %s: %w", obj.GetKind(), obj.GetName(), err)
			}
		}
		return nil
	}
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

// unmigrated lists the CRDs that may hold objects which only KServe's webhook can convert.
func (k *kserve) unmigrated() (found []*crds.CRD) {
	for _, obj := range k.CRDs {
		crd := decode[crds.CRD](obj)
		if kindFor(crd.Name) == cluster.LLM && !slices.Equal(crd.Status.StoredVersions, []string{v1alpha2.ServiceKind.Version}) {
			found = append(found, crd)
		}
	}
	return found
}

func (k *kserve) migrateStorage(ctx context.Context, c client.Client) error {
	for _, crd := range k.unmigrated() {
		objects, err := list(ctx, c, v1alpha2.GroupVersion.WithKind(crd.Spec.Names.Kind))
		if err != nil {
			return err
		}
		for _, obj := range objects {
			// The API server stores an object anew if its encoding differs, even when nothing else does.
			if err := c.Patch(ctx, obj, mergePatch("{}")); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("rewrite %s %s: %w", obj.GetKind(), client.ObjectKeyFromObject(obj), err)
			}
		}
		if err := c.Status().Patch(ctx, crd, mergePatch(`{"status": {"storedVersions": [%q]}}`, v1alpha2.ServiceKind.Version)); err != nil {
			return fmt.Errorf("record the stored version in CRD %s: %w", crd.Name, err)
		}
	}
	return nil
}

// scale goes through the subresource, which leaves the ownership of the Deployment's other fields alone.
func scale(ctx context.Context, c client.Client, namespace, name string, replicas int32) error {
	d := watch.Unstructured(cluster.DeploymentKind)
	d.SetNamespace(namespace)
	d.SetName(name)
	if err := c.SubResource("scale").Patch(ctx, d, mergePatch(`{"spec": {"replicas": %d}}`, replicas)); err != nil {
		return fmt.Errorf("scale Deployment %s: %w", name, err)
	}
	return nil
}

func (k *kserve) stop(ctx context.Context, c client.Client) error {
	for _, d := range k.Deployments {
		if err := scale(ctx, c, d.GetNamespace(), d.GetName(), 0); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// isRunning reports whether any of KServe's controllers has not been scaled to zero.
func (k *kserve) isRunning(ctx context.Context, c client.Reader) (bool, error) {
	for _, saved := range k.Deployments {
		d, err := watch.Find[appsv1.Deployment](ctx, c, saved.GetNamespace(), saved.GetName())
		if err != nil || (d != nil && ptr.Deref(d.Spec.Replicas, 1) > 0) {
			return true, err
		}
	}
	return false, nil
}

func (t *Takeover) awaitKServeStopped(ctx context.Context) error {
	for _, d := range t.kserve.Deployments {
		if err := t.awaitNoPods(ctx, decode[appsv1.Deployment](d)); err != nil {
			return err
		}
	}
	return t.awaitGuard(ctx, guard.KServeRunning)
}

func (t *Takeover) awaitNoPods(ctx context.Context, d *appsv1.Deployment) error {
	watched := []cluster.Watched{{Kind: cluster.PodKind, Options: []client.ListOption{client.InNamespace(d.Namespace)}}}
	if err := t.Cluster.Until(ctx, watched, func(ctx context.Context) (bool, error) {
		pods, err := t.Cluster.PodsOf(ctx, d)
		return len(pods) == 0, err
	}); err != nil {
		return fmt.Errorf("wait for the pods of Deployment %s to end: %w", d.Name, err)
	}
	return nil
}

// awaitGuard waits until the controllers' own guard no longer has that reason to keep them from writing.
func (t *Takeover) awaitGuard(ctx context.Context, reason string) error {
	leases := cluster.Watched{Kind: coordinationv1.SchemeGroupVersion.WithKind("Lease"), Options: []client.ListOption{client.InNamespace(t.kserve.Namespace)}}
	obstacle := ""
	err := t.Cluster.Until(ctx, []cluster.Watched{leases, {Kind: crdKind}}, func(ctx context.Context) (bool, error) {
		for _, kind := range t.kserve.kinds() {
			namespaces := []string{t.kserve.Namespace, t.Installation.Namespace}
			found, err := guard.Cluster{Kind: kind.GroupVersionKind, Namespaces: namespaces, Reader: t.Cluster, Discovery: t.Cluster.Discovery()}.Check(ctx, time.Now())
			if err != nil {
				return false, err
			}
			for _, p := range found {
				if p.Reason == reason {
					obstacle = p.Message + ": "
					return false, nil
				}
			}
		}
		return true, nil
	})
	if err != nil {
		return fmt.Errorf("%s%w", obstacle, err)
	}
	return nil
}

// applyCRDs replaces each CRD whole. An apply would keep KServe's conversion webhook, and Helm's claim on it.
func (k *kserve) applyCRDs(ctx context.Context, c client.Client) error {
	kinds := k.crdKinds()
	// A controller starts once its service's CRD is Quartet's, so those go last.
	slices.SortStableFunc(kinds, func(a, b string) int { return slices.Index(k.Kinds, a) - slices.Index(k.Kinds, b) })
	for _, kind := range kinds {
		if err := retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() error {
			own := crds.Of(kind)
			live, err := watch.Find[crds.CRD](ctx, c, "", own.Name)
			switch {
			case err != nil, live != nil && crds.IsQuartets(live):
				return err
			case live == nil:
				return c.Create(ctx, own)
			}
			own.ResourceVersion = live.ResourceVersion
			return c.Update(ctx, own)
		}); err != nil {
			return fmt.Errorf("apply CRD %s: %w", crds.Name(kind), err)
		}
	}
	return nil
}
