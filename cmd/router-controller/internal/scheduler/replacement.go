package scheduler

import (
	"regexp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/pluginconfig"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
)

// This file replaces pickers without a gap: the new one is ready before the old one is told to stop.
//
// Among pickers that elect, only the leader is ready. With one Lease, a new pod could not become ready
// while the old leader lives. So the pods of each ReplicaSet elect under a Lease of their own, whose name
// ends in their pod-template-hash. The name is not in the template, so `kubectl rollout restart` works too.

const (
	electionFlag = "ha-enable-leader-election"
	leaseFlag    = "ha-lease-name"

	revisionVariable  = "POD_TEMPLATE_HASH"
	revisionReference = "$(" + revisionVariable + ")"

	// minReadySeconds lets gateways learn of a new picker before the old one goes, or the service is called Ready.
	minReadySeconds = 3
)

// revisionLabel is what a Deployment writes. Anyone in the namespace can label a pod otherwise.
var revisionLabel = regexp.MustCompile(`^[a-z0-9]{1,16}$`)

// election adds the variable that the flags need to the container, and returns the flags.
func (o *Observed) election(main *corev1.Container, several bool, version pluginconfig.Version) (flags []string) {
	on, given := wordsOf(main).Switch(electionFlag)
	if several && !given {
		on, flags = true, []string{"--" + electionFlag}
	}
	if _, named := wordsOf(main).Value(leaseFlag); !on || named || !version.TakesLeaseName() {
		return flags
	}
	main.Env = append(main.Env, corev1.EnvVar{Name: revisionVariable, ValueFrom: &corev1.EnvVarSource{
		FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + appsv1.DefaultDeploymentUniqueLabelKey + "']"},
	}})
	return append(flags, "--"+leaseFlag+"="+o.leaseStem()+"."+revisionReference)
}

func elects(picker *appsv1.Deployment) bool {
	on, _ := commandLine(&picker.Spec.Template.Spec).Switch(electionFlag)
	return on
}

func electsByRevision(picker *appsv1.Deployment) bool {
	name, _ := commandLine(&picker.Spec.Template.Spec).Value(leaseFlag)
	return elects(picker) && strings.HasSuffix(name, revisionReference)
}

// strategy suits the template that is to run, which may be a pinned one.
func strategy(picker *appsv1.Deployment) appsv1.DeploymentStrategy {
	unavailable := intstr.FromInt32(0)
	switch {
	case electsByRevision(picker):
		// This is rounded down, so it means all but the leader at any number of replicas.
		unavailable = intstr.FromString("99%")
	case elects(picker):
		// The old leader has to go first. Recreate would also wait for it to finish its answers.
		unavailable = intstr.FromString("100%")
	}
	return appsv1.DeploymentStrategy{
		Type:          appsv1.RollingUpdateDeploymentStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("100%")), MaxUnavailable: &unavailable},
	}
}

func (o *Observed) leaseStem() string {
	return "epp-" + o.Service.Namespace + "-" + o.Service.PoolName()
}

// defaultLeases are what a picker calls its Lease unless told. llm-d changed the ending when it took
// over the Inference Extension's code, and an image does not say which it has.
func (o *Observed) defaultLeases() []string {
	return []string{o.leaseStem() + ".gateway-api-inference-extension.sigs.k8s.io", o.leaseStem() + ".llm-d.ai"}
}

// leases names those that the pickers need now, in order.
func (r *rendering) leases(picker *appsv1.Deployment) []string {
	needed := sets.New[string]()
	switch {
	case electsByRevision(picker):
		for _, pod := range r.Pods {
			revision := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
			if pod.Labels[llm.LabelComponent] == llm.ComponentScheduler && revisionLabel.MatchString(revision) {
				needed.Insert(r.leaseStem() + "." + revision)
			}
		}
	case elects(picker):
		needed.Insert(r.defaultLeases()...)
	}
	// An earlier template's leader stops serving when it loses its Lease.
	if r.oldPickers {
		for _, lease := range children.All[*coordinationv1.Lease](r.live) {
			needed.Insert(lease.Name)
		}
	}
	return sets.List(needed)
}

// replacing reports whether pods of another template than the wanted one may be running. It compares the
// pins, because a template in which someone else keeps changing a field never equals the wanted one.
func replacing(live, want *appsv1.Deployment) bool {
	running, _ := pinrecord.Load(live.Annotations)
	wanted, _ := pinrecord.Load(want.Annotations)
	return running.Stored != wanted.Stored || health.Deployment(live, health.Elected).OldPods
}
