package takeover

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/crds"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/preview"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/terminal"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api/v1alpha1"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/dryrun"
	guard "github.com/quartet-serving/quartet/shared/takeover"
	"github.com/quartet-serving/quartet/shared/watch"
)

// survey plans a takeover that has not begun.
func (t *Takeover) survey(ctx context.Context, plan *Plan) (err error) {
	if t.kserve, err = findKServe(ctx, t.Cluster, t.Installation); err != nil {
		return err
	}
	if k := t.kserve; len(k.CRDs)+len(k.Webhooks)+len(k.Deployments) == 0 {
		plan.Note = "There is nothing to take over: the cluster has none of KServe's CRDs, webhooks or controllers."
		return nil
	}
	plan.Steps = t.moveSteps(plan)
	if err := t.check(ctx, plan); err != nil || len(plan.Blockers) > 0 {
		return err
	}
	// A missing permission or a rejection must not come to light after KServe has been stopped.
	for _, step := range plan.Steps {
		if step.write == nil {
			continue
		}
		if err := step.write(ctx, client.NewDryRunClient(t.Cluster)); err != nil {
			plan.block(StepWouldFail, "a dry run of step %s failed: %v", step.Name, err)
		}
	}
	return ctx.Err()
}

// check finds what must keep KServe from being stopped.
func (t *Takeover) check(ctx context.Context, plan *Plan) error {
	for _, check := range []func(context.Context, *Plan) error{t.checkQuartet, t.checkKServe, t.checkServices, t.checkOtherKinds} {
		if err := check(ctx, plan); err != nil {
			return err
		}
	}
	if len(plan.Unmanaged) > 0 && !t.LeaveUnmanaged {
		plan.block(Unmanaged, "nothing would reconcile %s once KServe stops; their pods would stay. Move or delete them, or accept that with --leave-unmanaged",
			terminal.Count(len(plan.Unmanaged), "object"))
	}
	return nil
}

// checkQuartet does not ask for ready controllers, since none is ready while KServe runs.
func (t *Takeover) checkQuartet(ctx context.Context, plan *Plan) error {
	if len(t.Installation.Controllers) == 0 {
		plan.block(NotInstalled, "install Quartet first; it writes nothing while KServe runs: helm install quartet CHART --namespace %s --skip-crds "+
			"--set configMap.create=false,runtimes.create=false,storageContainer.create=false", t.kserve.Namespace)
	}
	for _, name := range slices.Sorted(maps.Keys(t.Installation.Controllers)) {
		d := t.Installation.Controllers[name]
		pods, err := t.Cluster.PodsOf(ctx, d)
		if err != nil {
			return err
		}
		if p := health.DeploymentProblem(d, pods); p != nil {
			plan.block(NotInstalled, "%s could not take over: %s", name, p.Message)
		} else if d.Spec.Replicas != nil && *d.Spec.Replicas == 0 {
			plan.block(NotInstalled, "%s could not take over: scale Deployment %s up from zero", name, d.Name)
		}
	}
	if t.Installation.Namespace == t.kserve.Namespace || len(t.kserve.Deployments) == 0 {
		return nil
	}
	own, err := watch.Find[corev1.ConfigMap](ctx, t.Cluster, t.Installation.Namespace, config.Name)
	if own == nil && err == nil {
		plan.block(WrongNamespace, "Quartet is in namespace %s, where it does not find KServe's ConfigMap and presets; install it in %s",
			t.Installation.Namespace, t.kserve.Namespace)
	}
	return err
}

func (t *Takeover) checkKServe(_ context.Context, plan *Plan) error {
	k, owned := t.kserve, map[string][]string{}
	for _, obj := range slices.Concat(k.Deployments, k.Webhooks, k.CRDs) {
		if owner := cluster.GitOpsOwner(obj); owner != "" && !t.IgnoreGitOps {
			owned[owner] = append(owned[owner], obj.GetKind()+" "+obj.GetName())
		}
	}
	for _, owner := range slices.Sorted(maps.Keys(owned)) {
		plan.block(GitOps, "%s manages %s, such as %s, and would revert the takeover. Make it let go without deleting anything, and then add --ignore-gitops",
			owner, terminal.Count(len(owned[owner]), "object"), owned[owner][0])
	}
	for _, crd := range k.CRDs {
		stored := func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
			return v.Storage && v.Name == v1alpha2.ServiceKind.Version
		}
		if kindFor(crd.GetName()) == cluster.LLM && !slices.ContainsFunc(decode[crds.CRD](crd).Spec.Versions, stored) {
			plan.block(KServeTooOld, "CRD %s does not store v1alpha2; upgrade KServe first, since only it can convert the objects", crd.GetName())
		}
	}
	return nil
}

// checkServices takes from the controllers' plans what the steps do not clear.
func (t *Takeover) checkServices(ctx context.Context, plan *Plan) error {
	report, err := preview.Previewer{Cluster: t.Cluster, Installation: t.Installation, Kinds: t.kserve.kinds()}.Run(ctx, nil)
	if err != nil {
		return err
	}
	for _, b := range report.Blockers {
		if b.Reason == guard.KServeRunning && len(t.kserve.Deployments) == 0 {
			plan.block(KServeNotFound, "%s yourself, since it does not have its usual name", b.Message)
		}
	}
	for _, s := range report.Services {
		if slices.ContainsFunc(s.Blockers, func(b dryrun.Blocker) bool { return b.Reason == reasons.UnsupportedDeploymentMode }) {
			plan.Unmanaged = append(plan.Unmanaged, s.String()+", which Knative or ModelMesh runs")
			continue
		}
		for _, b := range s.Blockers {
			plan.block(b.Reason, "%s: %s", s, b.Message)
		}
		for _, change := range s.Changes {
			if !change.EndsPods() {
				continue
			}
			plan.Restarts = append(plan.Restarts, fmt.Sprintf("%s %s/%s", change.Kind, s.Namespace, change.Name))
			if s.ServiceKind() == cluster.LLM {
				plan.block(WouldRestart, "%s: Quartet would %s %s %s; kubectl quartet diff %s -n %s shows why", s, change.Action, change.Kind, change.Name, s.Name, s.Namespace)
			}
		}
		if s.Automatic && s.ServiceKind() == cluster.LLM && !slices.ContainsFunc(plan.Blockers, isAutomatic) {
			plan.block(WouldRestart, automatic)
		}
	}
	return nil
}

const automatic = "the chart's updatePolicy is Automatic, which would restart LLM services as soon as Quartet has them; set it to Manual until the takeover is done"

func isAutomatic(b dryrun.Blocker) bool { return b.Message == automatic }

// checkOtherKinds lists what KServe reconciles and this installation of Quartet does not.
func (t *Takeover) checkOtherKinds(ctx context.Context, plan *Plan) error {
	for _, kind := range t.kserve.kinds() {
		kinds := []schema.GroupVersionKind{kind.GroupVersionKind}
		if kind == cluster.Classic {
			kinds = append(kinds, v1alpha1.GroupVersion.WithKind("InferenceGraph"), v1alpha1.GroupVersion.WithKind("TrainedModel"))
		}
		for i, gvk := range kinds {
			objects, err := list(ctx, t.Cluster, gvk)
			if err != nil {
				return err
			}
			for _, obj := range objects {
				if i > 0 {
					plan.Unmanaged = append(plan.Unmanaged, fmt.Sprintf("%s %s in %s", gvk.Kind, obj.GetName(), obj.GetNamespace()))
				} else if !t.Installation.Serves(obj.GetNamespace()) {
					plan.Unmanaged = append(plan.Unmanaged, fmt.Sprintf("%s in %s, which is not in watchNamespaces", kind.Ref(obj.GetName()), obj.GetNamespace()))
				}
			}
		}
	}
	return nil
}
