package children

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/shared/names"
)

// admittedAnnotation says "sending this gave that", for a child that a webhook or an unforeseen
// default changed. It lets a controller that has just started see that a write would be futile.
const admittedAnnotation = names.Prefix + "admitted"

func recordKeys(want client.Object) {
	annotations := want.GetAnnotations()
	delete(annotations, ownkeys.Annotation)
	delete(annotations, admittedAnnotation)
	delete(annotations, contestedAnnotation)
	want.SetAnnotations(overlay(annotations, nil, map[string]string{ownkeys.Annotation: ownkeys.Encode(want.GetLabels(), annotations)}))
}

// keepMetadata makes want an update of live.
func keepMetadata(live, want client.Object) {
	ours := ownkeys.Of(live)
	want.SetLabels(overlay(live.GetLabels(), ours.Labels, want.GetLabels()))
	want.SetAnnotations(overlay(live.GetAnnotations(), ours.Annotations, want.GetAnnotations()))
	want.SetFinalizers(slices.Clone(live.GetFinalizers()))
	want.SetOwnerReferences(slices.Clone(live.GetOwnerReferences()))
	want.SetUID(live.GetUID())
	want.SetResourceVersion(live.GetResourceVersion())
}

func overlay(base map[string]string, remove []string, add map[string]string) map[string]string {
	merged := ownkeys.Without(base, remove...)
	maps.Copy(merged, add)
	return merged
}

// digest hashes what is ours in a child: all but metadata and status, and the given keys.
func digest(obj client.Object, ours ownkeys.Record) (string, error) {
	raw, err := json.Marshal(obj)
	if err != nil {
		return "", err
	}
	content := gjson.ParseBytes(raw).Map()
	for _, key := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(content, key)
	}
	sum := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(content)) {
		sum.Write([]byte(key + content[key].Raw))
	}
	annotations := obj.GetAnnotations()
	err = json.NewEncoder(sum).Encode([]map[string]string{
		ownkeys.Pick(obj.GetLabels(), ours.Labels), ownkeys.Pick(annotations, ours.Annotations), ownkeys.Pick(annotations, []string{ownkeys.Annotation}),
	})
	return hex.EncodeToString(sum.Sum(nil)[:12]), err
}

// plainlySame spares two typed children their digests in the usual case. False means only that it takes those to tell.
func plainlySame(a, b client.Object, ours ownkeys.Record) bool {
	x, y := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()
	if _, untyped := a.(runtime.Unstructured); untyped || x.Type() != y.Type() {
		return false
	}
	for i := range x.NumField() {
		name := x.Type().Field(i).Name
		if name == "TypeMeta" || name == "ObjectMeta" || name == "Status" {
			continue
		}
		// The first is much the quicker, but tells nil from empty, and a quantity from its parsed form.
		if p, q := x.Field(i).Interface(), y.Field(i).Interface(); !reflect.DeepEqual(p, q) && !equality.Semantic.DeepEqual(p, q) {
			return false
		}
	}
	annotations := append(slices.Clip(ours.Annotations), ownkeys.Annotation)
	return maps.Equal(ownkeys.Pick(a.GetLabels(), ours.Labels), ownkeys.Pick(b.GetLabels(), ours.Labels)) &&
		maps.Equal(ownkeys.Pick(a.GetAnnotations(), annotations), ownkeys.Pick(b.GetAnnotations(), annotations))
}
