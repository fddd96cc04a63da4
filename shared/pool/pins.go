package pool

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
)

const (
	// MigratedAnnotation with the value MigratedValue marks a route that is on v1, or is to move there.
	// On a service it pins v1.
	MigratedAnnotation = "serving.kserve.io/inference-pool-migrated"
	// MigratedValue is the only value of MigratedAnnotation.
	MigratedValue = "v1"
	// MirrorAnnotation with the value RetireValue, on a service, retires its mirror.
	MirrorAnnotation = "serving.kserve.io/inference-pool-mirror"
	// RetireValue is the only value of MirrorAnnotation.
	RetireValue = "retire"

	// InvalidAnnotation is the reason for any other value of those.
	InvalidAnnotation = "InvalidAnnotation"
)

// Pins are what the operator asks for a service, by its annotations or for all in the ConfigMap.
type Pins struct {
	// V1 moves the service to v1, whatever its gateway says.
	V1 bool
	// Retire deletes the mirror once the service is on v1 and no route names the mirror.
	Retire bool
}

// ReadPins returns the pins that can be read, and a problem if some cannot. pool-migrator reports
// that problem; it is no reason to hold a route back.
func ReadPins(cfg *config.Config, service metav1.Object) (Pins, error) {
	v1, v1Err := annotated(service, MigratedAnnotation, MigratedValue)
	retire, retireErr := annotated(service, MirrorAnnotation, RetireValue)
	pins := Pins{V1: v1 || cfg.PoolMigration.PinV1, Retire: retire || cfg.PoolMigration.RetireMirrors}
	return pins, cmp.Or(v1Err, retireErr, cfg.Err(config.KeyPoolMigration))
}

func annotated(service metav1.Object, key, want string) (bool, error) {
	value, ok := service.GetAnnotations()[key]
	if ok && value != want {
		return false, problem.New(InvalidAnnotation, "annotation %s is %.64q; write %q, or remove it", key, value, want)
	}
	return ok, nil
}
