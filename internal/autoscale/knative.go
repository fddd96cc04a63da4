package autoscale

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/problem"
)

const knative = "autoscaling.knative.dev/"

// The metrics that are about requests.
const (
	concurrency = "concurrency"
	rps         = "rps"
)

// DefaultTimeoutSeconds is Knative's limit on a request.
const DefaultTimeoutSeconds = 300

// Classic is the settings of an InferenceService's component.
type Classic struct {
	activation.Settings
	// ProgressDeadline is zero if it is not set.
	ProgressDeadline time.Duration
	// Read lists the annotations that were considered, and Ignored describes those that another setting overrules.
	Read, Ignored []string
}

// Metric returns what a component asks to be scaled on, in its field or in Knative's annotation.
func Metric(spec *v1beta1.ComponentExtensionSpec, annotations map[string]string) string {
	return ptr.Deref(spec.ScaleMetric, annotations[knative+"metric"])
}

// IsRequestMetric reports whether a metric can only be had by scaling on requests.
func IsRequestMetric(metric string) bool { return metric == concurrency || metric == rps }

// AsksForHPA reports whether a component that was written for Knative chose its HorizontalPodAutoscaler.
func AsksForHPA(spec *v1beta1.ComponentExtensionSpec, annotations map[string]string) bool {
	metric := Metric(spec, annotations)
	return strings.HasPrefix(annotations[knative+"class"], "hpa.") || metric == "cpu" || metric == "memory" || spec.AutoScaling != nil
}

// FromKnative reads a component's fields and annotations as Knative does. A field overrules an annotation.
// Every error is a problem.
func FromKnative(path *field.Path, spec *v1beta1.ComponentExtensionSpec, annotations map[string]string) (Classic, error) {
	r := &knativeReader{path: path, annotations: annotations}
	s := &r.Settings
	r.readCommon(spec, "kpa.")
	r.readTarget(spec)
	s.MinAwake = int32(r.number(knative+"activation-scale", 1, math.MaxInt32, 0, nil))

	window := r.duration(knative+"window", 6*time.Second, time.Hour, time.Minute)
	delay := r.duration(knative+"scale-down-delay", 0, time.Hour, 0)
	s.Window = max(time.Duration(r.number(knative+"panic-window-percentage", 1, 100, 10, nil))*window/100, time.Second)
	s.DownDelay = window + delay
	s.IdleAfter = window + max(delay, r.duration(knative+"scale-to-zero-pod-retention-period", 0, time.Hour, 0))

	// The hold ends a little sooner than the route's timeout, so that the client gets the cause.
	const longest = 24 * 60 * 60
	s.Timeout = time.Duration(min(ptr.Deref(spec.TimeoutSeconds, DefaultTimeoutSeconds), longest)) * time.Second
	s.HoldTimeout = cmp.Or(s.Timeout, 10*time.Minute) * 9 / 10
	return r.Classic, r.err
}

// FromKnativeHPA is FromKnative for a component that chose Knative's HorizontalPodAutoscaler. It rewrites
// the spec's fields to say the same to Quartet's.
func FromKnativeHPA(path *field.Path, spec *v1beta1.ComponentExtensionSpec, annotations map[string]string) (Classic, error) {
	r := &knativeReader{path: path, annotations: annotations}
	r.readCommon(spec, "hpa.")
	spec.MinReplicas, spec.MaxReplicas = new(r.Min), new(cmp.Or(r.Max, math.MaxInt32))
	if spec.AutoScaling != nil {
		return r.Classic, r.err
	}
	metric, target := cmp.Or(Metric(spec, annotations), "cpu"), int32(r.number(knative+"target", 1, math.MaxInt32, 0, overruledBy("scaleTarget", spec.ScaleTarget)))
	spec.ScaleMetric = &metric
	switch {
	case target == 0:
	case metric == "memory":
		// Knative's target is in MiB, where Standard mode's is a percentage.
		average := resource.NewQuantity(int64(target)<<20, resource.BinarySI)
		spec.ScaleMetric, spec.ScaleTarget, spec.AutoScaling = nil, nil, &v1beta1.AutoScalingSpec{Metrics: []v1beta1.MetricsSpec{{
			Type:     v1beta1.ResourceMetricSourceType,
			Resource: &v1beta1.ResourceMetricSource{Name: "memory", Target: v1beta1.MetricTarget{Type: v1beta1.AverageValueMetricType, AverageValue: average}},
		}}}
	default:
		spec.ScaleTarget = &target
	}
	return r.Classic, r.err
}

// readCommon reads what applies to both of Knative's autoscalers. Class starts the name of the chosen one.
func (r *knativeReader) readCommon(spec *v1beta1.ComponentExtensionSpec, class string) {
	r.Min = int32(r.number(knative+"min-scale", 0, math.MaxInt32, 1, overruledBy("minReplicas", spec.MinReplicas)))
	// KServe takes a maxReplicas of 0 for unset.
	most := spec.MaxReplicas
	if ptr.Deref(most, 0) == 0 {
		most = nil
	}
	r.Max = int32(r.number(knative+"max-scale", 0, math.MaxInt32, 0, overruledBy("maxReplicas", most)))
	if r.Max > 0 && r.Min > r.Max {
		r.fail("%s has a minimum of %d replicas and a maximum of %d; lower one or raise the other", r.path, r.Min, r.Max)
	}
	r.ProgressDeadline = r.duration("serving.knative.dev/progress-deadline", time.Second, 1000*time.Hour, 0)
	if key, value := r.find(knative + "metric"); key != "" && value != Metric(spec, r.annotations) {
		r.overruled(key, "scaleMetric")
	}
	if key, value := r.find(knative + "class"); key != "" && !strings.HasPrefix(value, class) {
		r.Ignored = append(r.Ignored, fmt.Sprintf("annotation %s is overruled by the metric or by serving.kserve.io/autoscalerClass", key))
	}
}

func (r *knativeReader) readTarget(spec *v1beta1.ComponentExtensionSpec) {
	metric := cmp.Or(Metric(spec, r.annotations), concurrency)
	if !IsRequestMetric(metric) {
		r.fail("%s scales on %.40q, which the autoscaler class requests cannot measure; write concurrency or rps, or choose the class hpa", r.path, metric)
	}
	if ptr.Deref(spec.ScaleTarget, 1) < 1 {
		r.fail("%s is %d; write 1 or more", r.path.Child("scaleTarget"), *spec.ScaleTarget)
	}
	s := &r.Settings
	s.PerSecond, s.Limit = metric == rps, int(min(ptr.Deref(spec.ContainerConcurrency, 0), math.MaxInt32))
	unset := 200.0
	if !s.PerSecond {
		unset = float64(cmp.Or(s.Limit, 100))
	}
	target := r.number(knative+"target", 0.01, math.MaxInt32, unset, overruledBy("scaleTarget", spec.ScaleTarget))
	if s.Limit > 0 && !s.PerSecond {
		target = min(target, float64(s.Limit))
	}
	s.Target = target * r.number(knative+"target-utilization-percentage", 1, 100, 70, nil) / 100
}

type knativeReader struct {
	Classic
	path        *field.Path
	annotations map[string]string
	err         error
}

// setField is a field that the user has set.
type setField struct {
	name  string
	value float64
}

func overruledBy(name string, value *int32) *setField {
	if value == nil {
		return nil
	}
	return &setField{name, float64(*value)}
}

func (r *knativeReader) fail(format string, args ...any) {
	r.err = cmp.Or(r.err, problem.New(problem.InvalidSpec, format, args...))
}

func (r *knativeReader) overruled(key, field string) {
	r.Ignored = append(r.Ignored, fmt.Sprintf("annotation %s is overruled by %s", key, r.path.Child(field)))
}

var dashAndLetter = regexp.MustCompile(`-[a-z]`)

// find returns an annotation under its dashed name, or else its older name in camel case. Key is empty if neither is set.
func (r *knativeReader) find(dashed string) (key, value string) {
	camel := dashAndLetter.ReplaceAllStringFunc(dashed, func(pair string) string { return strings.ToUpper(pair[1:]) })
	r.Read = append(r.Read, dashed, camel)
	value, set := r.annotations[dashed]
	older, olderSet := r.annotations[camel]
	switch {
	case set && olderSet && older != value:
		r.Ignored = append(r.Ignored, fmt.Sprintf("annotation %s is overruled by %s", camel, dashed))
	case olderSet && !set:
		return camel, older
	case !set:
		return "", ""
	}
	return dashed, value
}

func (r *knativeReader) number(dashed string, least, most, unset float64, field *setField) float64 {
	key, text := r.find(dashed)
	value, err := strconv.ParseFloat(text, 64)
	whole := strings.HasSuffix(dashed, "-scale")
	switch {
	case field != nil:
		if key != "" && value != field.value {
			r.overruled(key, field.name)
		}
		return field.value
	case key == "":
	case whole && (err != nil || value != math.Trunc(value) || value < least || value > most):
		r.fail("annotation %s is %.40q; write a whole number, %v or more", key, text, least)
	case err != nil || !(value >= least && value <= most):
		r.fail("annotation %s is %.40q; write a number from %v to %.0f", key, text, least, most)
	default:
		return value
	}
	return unset
}

func (r *knativeReader) duration(dashed string, least, most, unset time.Duration) time.Duration {
	key, text := r.find(dashed)
	value, err := time.ParseDuration(text)
	switch {
	case key == "":
	case err != nil || value < least || value > most:
		r.fail("annotation %s is %.40q; write a duration with its unit, from %v to %v", key, text, least, most)
	default:
		return value
	}
	return unset
}
