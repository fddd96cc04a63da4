package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/scaling"
	"github.com/quartet-serving/quartet/internal/autoscale"
	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/status"
	"github.com/quartet-serving/quartet/shared/watch"
)

// KnativeServiceKind is watched only to leave alone what Knative runs.
var KnativeServiceKind = schema.GroupVersionKind{Group: "serving.knative.dev", Version: "v1", Kind: "Service"}

// ImpliedKey in status.annotations is on a service whose mode, metric or ConfigMap implies an autoscaler.
// It is "applied", or else holds the generation and the rollout annotation at which the service is left as it was.
const ImpliedKey = names.Prefix + "implied-scaling"

const applied = "applied"

// DefaultKey in status.annotations is on a service whose autoscaler follows from a default in the ConfigMap. It holds
// that default, the generation and the rollout annotation, so that removing the default rescales nothing.
const DefaultKey = names.Prefix + "default-scaling"

// version changes with each edit and each release.
func (o *Observed) version() string { return fmt.Sprint(o.Stored.GetGeneration(), " ", o.rollout()) }

// unchangedSince reports whether the user has neither edited nor released the service since it had that version.
func (o *Observed) unchangedSince(version string) bool {
	return version == o.version() || (!pinrecord.Manual(o.rollout()) && strings.HasPrefix(version, fmt.Sprint(o.Stored.GetGeneration(), " ")))
}

func (o *Observed) namesMode() bool { return o.Stored.GetAnnotations()[isvc.ModeAnnotation] != "" }

func (o *Observed) hasActivator() bool {
	return slices.ContainsFunc(children.All[*coordinationv1.Lease](o.Children), func(lease *coordinationv1.Lease) bool { return o.Activators().Of(lease.Name).InUse() })
}

// keptDefault returns the default in DefaultKey, for as long as it applies whatever the ConfigMap says.
func (o *Observed) keptDefault() string {
	name, version, _ := strings.Cut(o.Previous.Annotations[DefaultKey], " ")
	if o.Stopped || !o.unchangedSince(version) || (name == config.ModeKnative && o.namesMode()) {
		return ""
	}
	return name
}

func (o *Observed) defaultsToRequests() bool {
	return o.Config.Autoscaler.DefaultClass == scaling.ClassRequests || o.keptDefault() == scaling.ClassRequests
}

// Default returns the value of DefaultKey, or nothing. It needs no valid spec.
func (o *Observed) Default() string {
	switch {
	case o.Stopped:
	case o.forKnative && o.Implied == applied && !o.namesMode():
		return config.ModeKnative + " " + o.version()
	case !o.forKnative && o.defaultsToRequests() && o.hasActivator():
		return scaling.ClassRequests + " " + o.version()
	}
	return ""
}

// defaultRemoved reports whether the ConfigMap no longer has the default that the service keeps.
func (o *Observed) defaultRemoved() bool {
	current := []string{"", o.Config.Deploy.DefaultDeploymentMode, o.Config.Autoscaler.DefaultClass}
	return o.Config.Err(config.KeyAutoscaler, config.KeyDeploy) == nil && !slices.Contains(current, o.keptDefault())
}

// implication returns the value of ImpliedKey. An upgrade or a new default must start and rescale nothing,
// so it is applied only to a service that is new, or has been edited, resumed or released since.
func (o *Observed) implication() string {
	recorded := o.Previous.Annotations[ImpliedKey]
	var reported int64
	for _, c := range o.Previous.Conditions {
		reported = max(reported, c.ObservedGeneration)
	}
	// KServe's conditions have no generation, and a restored service has no status.
	inherited := reported == 0 && len(o.Previous.Conditions)+len(children.All[*autoscalingv2.HorizontalPodAutoscaler](o.Children)) > 0
	switch {
	case recorded == applied, o.hasActivator(), status.IsTrue(o.Previous.Conditions, "Stopped"),
		o.Stored.GetAnnotations()[isvc.AutoscalerClassAnnotation] == scaling.ClassRequests:
		return applied
	case recorded == "" && (inherited || reported >= o.Stored.GetGeneration()), o.unchangedSince(recorded):
		return o.version()
	}
	return applied
}

// readMode takes on a service that was written for Knative, unless Knative runs it.
func (o *Observed) readMode(ctx context.Context, reader watch.Reader) error {
	o.Mode = isvc.ModeOf(o.Previous.DeploymentMode, o.Stored.GetAnnotations(), o.Config)
	o.forKnative = o.Mode.AsksForKnative(o.Previous.Annotations[ImpliedKey] == applied) || o.keptDefault() == config.ModeKnative
	if !o.forKnative {
		return nil
	}
	if o.Implied = o.implication(); o.Mode.Foreign() != nil && o.Implied != applied {
		return nil
	}
	if o.Mode.Foreign() != nil {
		for _, suffix := range []string{"", "-predictor", "-predictor-default"} {
			key := client.ObjectKey{Namespace: o.Stored.GetNamespace(), Name: o.Stored.GetName() + suffix}
			if err := reader.Get(ctx, key, watch.Unstructured(KnativeServiceKind)); client.IgnoreNotFound(err) != nil || err == nil {
				return err
			}
		}
	}
	o.Mode = isvc.StandardMode()
	return nil
}

// chooseScalers reads the settings of the components that scale on requests, or were written for Knative's other autoscaler.
func (o *Observed) chooseScalers() error {
	for _, part := range o.Parts {
		c, annotations := part.Component, part.Annotations()
		if c.Canary != nil {
			c.Requests = o.Service.Predictor().Requests
			continue
		}
		class, asksForHPA := annotations[isvc.AutoscalerClassAnnotation], autoscale.AsksForHPA(&c.ComponentExtensionSpec, annotations)
		// While the ConfigMap cannot be read, its default may be what started this activator.
		kept := o.Config.Err(config.KeyAutoscaler, config.KeyDeploy) != nil && o.Activators().Of(activatorOf(c.Name)).InUse()
		byMetric := autoscale.IsRequestMetric(autoscale.Metric(&c.ComponentExtensionSpec, annotations))
		requests := byMetric || (!asksForHPA && (o.forKnative || o.defaultsToRequests() || kept))
		if class == "" && c.Worker == nil && (requests || o.forKnative) {
			o.Implied = o.implication()
			o.keepsScaler = o.keepsScaler || o.Implied != applied || (!byMetric && o.defaultRemoved())
			if o.Implied != applied {
				continue
			}
		} else if requests = class == scaling.ClassRequests; !requests {
			continue
		}
		read := autoscale.FromKnative
		if !requests {
			read = autoscale.FromKnativeHPA
		}
		settings, err := read(c.Path, &c.ComponentExtensionSpec, annotations)
		if err != nil {
			return blame(c, err)
		}
		if c.Knative = settings; requests {
			c.Requests = &c.Knative.Settings
		}
	}
	return nil
}
