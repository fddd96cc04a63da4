package isvc

import (
	"cmp"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
)

// UnsupportedDeploymentMode is the reason on a service that belongs to Knative or ModelMesh.
const UnsupportedDeploymentMode = reasons.UnsupportedDeploymentMode

var modes = map[string]string{
	config.ModeStandard: config.ModeStandard, "RawDeployment": config.ModeStandard,
	config.ModeKnative: config.ModeKnative, "Serverless": config.ModeKnative,
	config.ModeModelMesh: config.ModeModelMesh,
}

// Mode is a service's deployment mode, as each of its three sources gives it.
type Mode struct{ recorded, asked, configured string }

// ModeOf takes status.deploymentMode and the service's annotations. It needs no valid spec.
func ModeOf(recorded string, annotations map[string]string, cfg *config.Config) Mode {
	return Mode{recorded: modes[recorded], asked: modes[annotations[ModeAnnotation]], configured: cfg.Deploy.DefaultDeploymentMode}
}

// StandardMode is the mode of a service that Quartet runs.
func StandardMode() Mode { return Mode{recorded: config.ModeStandard} }

// AsksForKnative reports whether the service was written for Knative, and status does not say that Knative runs it.
// The ConfigMap's default does not apply to a Standard service, unless it did when that was first run.
func (m Mode) AsksForKnative(didBefore bool) bool {
	if m.asked == "" && (m.recorded == "" || didBefore) {
		m.asked = m.configured
	}
	return m.asked == config.ModeKnative && (m.recorded == "" || m.recorded == config.ModeStandard)
}

func (m Mode) String() string { return cmp.Or(m.recorded, m.asked, m.configured) }

// Foreign returns a problem if the service's children are not ours to touch.
func (m Mode) Foreign() error {
	const head = "Quartet leaves the objects of this %s service alone; "
	switch {
	case m.String() == config.ModeStandard:
		return nil
	case m.recorded != "":
		return problem.New(UnsupportedDeploymentMode, head+"delete it and create it again with the annotation %s: Standard", m, ModeAnnotation)
	case m.String() == config.ModeKnative:
		return problem.New(UnsupportedDeploymentMode, head+"to have it scaled on requests without Knative, delete any Knative Service of its name, "+
			"and edit its spec or give the annotation %s a new value", m, names.RolloutAnnotation)
	}
	return problem.New(UnsupportedDeploymentMode, head+"set the annotation %s to Standard", m, ModeAnnotation)
}

// Changed returns a problem if the annotation contradicts the mode that the service was deployed in.
func (m Mode) Changed() error {
	if m.asked == "" || m.asked == m.String() {
		return nil
	}
	return problem.New(problem.InvalidSpec, "annotation %s is %s, but the service was deployed in %s mode, which cannot change; set it back",
		ModeAnnotation, m.asked, m)
}
