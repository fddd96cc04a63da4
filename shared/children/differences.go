package children

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/ownkeys"
)

// A difference is a field in which a live child is not as wanted.
type difference struct {
	path string
	// ours and theirs are hashes of the wanted and the live value.
	ours, theirs string
	// want and live are the values, and set replaces the one in the comparison's copy of the wanted child.
	want, live any
	set        func(any)
}

// yield takes the live value for the wanted one.
func (d difference) yield() { d.set(d.live) }

// A comparison lists the differences in all that digest covers.
type comparison struct {
	wanted, actual map[string]any
	differences    []difference
}

func compareFields(want, live client.Object, ours ownkeys.Record) (*comparison, error) {
	// The converter would return an unstructured object's own content.
	wanted, err := runtime.DefaultUnstructuredConverter.ToUnstructured(want.DeepCopyObject())
	if err != nil {
		return nil, err
	}
	actual, err := runtime.DefaultUnstructuredConverter.ToUnstructured(live)
	if err != nil {
		return nil, err
	}
	c := &comparison{wanted: wanted, actual: actual}
	c.compareKeys("", wanted, actual, sets.List(keysOfBoth(wanted, actual).Delete("apiVersion", "kind", "metadata", "status")))
	for part, names := range map[string][]string{"labels": ours.Labels, "annotations": append(slices.Clip(ours.Annotations), ownkeys.Annotation)} {
		c.compareKeys("metadata."+part, metadataPart(wanted, part), metadataPart(actual, part), names)
	}
	slices.SortFunc(c.differences, func(a, b difference) int { return strings.Compare(a.path, b.path) })
	return c, nil
}

func metadataPart(content map[string]any, part string) map[string]any {
	metadata, _ := content["metadata"].(map[string]any)
	values, _ := metadata[part].(map[string]any)
	return values
}

func keysOfBoth(a, b map[string]any) sets.Set[string] { return sets.KeySet(a).Union(sets.KeySet(b)) }

func (c *comparison) compareKeys(path string, want, live map[string]any, names []string) {
	for _, key := range names {
		field := strings.TrimPrefix(path+"."+key, ".")
		if strings.HasSuffix(path, "labels") || strings.HasSuffix(path, "annotations") {
			field = path + "[" + key + "]"
		}
		c.compare(field, want[key], live[key], func(value any) {
			if want[key] = value; value == nil {
				delete(want, key)
			}
		})
	}
}

func (c *comparison) compare(path string, want, live any, set func(any)) {
	wantMap, wantIsMap := want.(map[string]any)
	liveMap, liveIsMap := live.(map[string]any)
	wantList, wantIsList := want.([]any)
	liveList, _ := live.([]any)
	switch {
	case reflect.DeepEqual(want, live):
	case wantIsMap && liveIsMap:
		c.compareKeys(path, wantMap, liveMap, slices.Sorted(maps.Keys(keysOfBoth(wantMap, liveMap))))
	case wantIsList && slices.EqualFunc(wantList, liveList, func(a, b any) bool { return nameOf(a) == nameOf(b) }):
		for i := range wantList {
			index := nameOf(wantList[i])
			if index == "" {
				index = fmt.Sprint(i)
			}
			c.compare(path+"["+index+"]", wantList[i], liveList[i], func(value any) { wantList[i] = value })
		}
	default:
		c.differences = append(c.differences, difference{fmt.Sprintf("%.400s", path), hashOf(want), hashOf(live), want, live, set})
	}
}

func nameOf(item any) string {
	object, _ := item.(map[string]any)
	name, _ := object["name"].(string)
	return name
}

func hashOf(value any) string {
	// The content of an API object always encodes.
	raw, _ := json.Marshal(value)
	sum := sha256.Sum256(raw)
	return fmt.Sprintf("%x", sum[:6])
}

// into overwrites obj with the wanted child, and the values that were yielded.
func (c *comparison) into(obj client.Object) error {
	reflect.ValueOf(obj).Elem().SetZero()
	if u, ok := obj.(runtime.Unstructured); ok {
		u.SetUnstructuredContent(runtime.DeepCopyJSON(c.wanted))
		return nil
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(c.wanted, obj)
}

// within reports whether a path is another, or leads into it.
func within(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
