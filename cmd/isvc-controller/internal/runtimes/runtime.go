// Package runtimes chooses the ServingRuntime or ClusterServingRuntime of a model, and finds the
// errors in runtimes. It only reads them.
package runtimes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/internal/memo"
	"github.com/quartet-serving/quartet/shared/api/v1alpha1"
	"github.com/quartet-serving/quartet/shared/decode"
	"github.com/quartet-serving/quartet/shared/names"
)

const (
	// ServerTypeAnnotation says which server a runtime runs, and so which settings it needs.
	ServerTypeAnnotation = "serving.kserve.io/server-type"
	// StockLabel marks the ClusterServingRuntimes that the chart ships. Changes to them are held.
	StockLabel = names.Prefix + "stock"
)

// Runtime is either kind of runtime. Its JSON form is stored, as part of a Choice.
type Runtime struct {
	Name       string `json:"name"`
	Cluster    bool   `json:"cluster,omitempty"`
	Stock      bool   `json:"stock,omitempty"`
	ServerType string `json:"serverType,omitempty"`
	// Content is the spec as it is stored, and Spec the same decoded.
	Content map[string]any              `json:"spec"`
	Spec    v1alpha1.ServingRuntimeSpec `json:"-"`
	// Err is the first rule that it breaks.
	Err error `json:"-"`

	created time.Time
}

// parsed holds recent versions of ClusterServingRuntimes, since every reconcile compares several.
// A tenant's runtimes are left out, because a small one can decode to something very large.
var parsed = memo.New[memo.Version, *Runtime](64)

// Parse decodes and checks a stored runtime.
func Parse(stored *unstructured.Unstructured) *Runtime {
	if stored.GetNamespace() != "" {
		return parse(stored)
	}
	r := *memo.OfObject(parsed, stored, func() *Runtime { return parse(stored) })
	r.Spec = *r.Spec.DeepCopy()
	return &r
}

func parse(stored *unstructured.Unstructured) *Runtime {
	r := &Runtime{Name: stored.GetName(), Cluster: stored.GetNamespace() == "", created: stored.GetCreationTimestamp().Time}
	r.Stock = r.Cluster && stored.GetLabels()[StockLabel] == "true"
	r.ServerType = stored.GetAnnotations()[ServerTypeAnnotation]
	if serverType, ok := strings.CutPrefix(r.Name, "kserve-"); ok {
		r.ServerType = cmp.Or(r.ServerType, serverType)
	}
	r.Content, _ = stored.Object["spec"].(map[string]any)
	r.decode()
	return r
}

func (r *Runtime) decode() {
	if r.Err = decode.Strict(r.Content, field.NewPath("spec"), &r.Spec); r.Err == nil {
		r.Err = check(&r.Spec)
	}
}

// Kind is the name of its kind.
func (r *Runtime) Kind() string {
	if r.Cluster {
		return v1alpha1.ClusterServingRuntimeKind.Kind
	}
	return v1alpha1.ServingRuntimeKind.Kind
}

func (r *Runtime) String() string { return r.Kind() + " " + r.Name }

// Disabled can be told even of a runtime that does not decode.
func (r *Runtime) Disabled() bool { return r.Content["disabled"] == true }

func (r *Runtime) is(other *Runtime) bool {
	return other != nil && r.Name == other.Name && r.Cluster == other.Cluster
}

func check(spec *v1alpha1.ServingRuntimeSpec) error {
	root := field.NewPath("spec")
	errs := []error{isvc.CheckPythonPath(root.Child("containers"), spec.Containers...)}
	priorities := map[string]int32{}
	for i, format := range spec.SupportedModelFormats {
		path := root.Child("supportedModelFormats").Index(i).Child("priority")
		if ptr.Deref(format.Priority, 1) < 1 {
			errs = append(errs, isvc.Invalid(path, "is %d; write 1 or more", *format.Priority))
		}
		if !ptr.Deref(format.AutoSelect, false) {
			continue
		}
		if earlier, seen := priorities[format.Name]; seen && earlier != ptr.Deref(format.Priority, 0) {
			errs = append(errs, isvc.Invalid(path, "differs from that of an earlier entry for %s; give them the same priority", format.Name))
		}
		priorities[format.Name] = ptr.Deref(format.Priority, 0)
	}
	if w := spec.WorkerSpec; w != nil {
		errs = append(errs,
			isvc.CheckWorker(root.Child("workerSpec"), w.Containers, w.PipelineParallelSize, w.TensorParallelSize),
			isvc.CheckPythonPath(root.Child("workerSpec", "containers"), w.Containers...),
			isvc.CheckParallelEnv(root.Child("containers"), spec.Containers...))
	}
	return cmp.Or(errs...)
}

// Conflict describes the first claim that r shares with one of others, or returns the empty string.
// Two runtimes conflict if nothing but their age would decide between them for some model.
func (r *Runtime) Conflict(others []*Runtime) string {
	for _, other := range others {
		if !r.competesWith(other) {
			continue
		}
		for _, format := range r.Spec.SupportedModelFormats {
			if slices.ContainsFunc(other.Spec.SupportedModelFormats, func(f v1alpha1.SupportedModelFormat) bool { return sameClaim(format, f) }) {
				return fmt.Sprintf("%s and %s both support the format %s at priority %d; change the priority of one in spec.supportedModelFormats",
					r, other.Name, format.Name, *format.Priority)
			}
		}
	}
	return ""
}

func (r *Runtime) competesWith(other *Runtime) bool {
	return !r.is(other) && r.Cluster == other.Cluster && !r.Disabled() && !other.Disabled() &&
		ptr.Deref(r.Spec.MultiModel, false) == ptr.Deref(other.Spec.MultiModel, false) &&
		sets.New(other.Spec.ProtocolVersions...).HasAny(r.Spec.ProtocolVersions...)
}

func sameClaim(a, b v1alpha1.SupportedModelFormat) bool {
	return ptr.Deref(a.AutoSelect, false) && ptr.Deref(b.AutoSelect, false) && strings.EqualFold(a.Name, b.Name) &&
		ptr.Equal(a.Version, b.Version) && a.Priority != nil && ptr.Equal(a.Priority, b.Priority)
}
