package merge

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/yaml"
)

type object = map[string]any

func parse(t *testing.T, text string) (content object) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &content); err != nil {
		t.Fatal(err)
	}
	return content
}

type example struct{ base, over, want string }

func check[T any](t *testing.T, examples map[string]example) {
	for name, c := range examples {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(parse(t, c.want), Layers[T](parse(t, c.base), parse(t, c.over))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestLayers(t *testing.T) {
	check[corev1.PodSpec](t, map[string]example{
		"maps merge by key": {`nodeSelector: {a: p, b: p}`, `nodeSelector: {b: "", c: q}`, `nodeSelector: {a: p, b: "", c: q}`},
		"containers merge by name": {
			`containers: [{name: a, image: i}]`, `containers: [{name: a, args: [x]}, {name: b}]`,
			`containers: [{name: a, image: i, args: [x]}, {name: b}]`,
		},
		"other lists are replaced": {`tolerations: [{key: a}]`, `tolerations: [{key: b}]`, `tolerations: [{key: b}]`},
		"empty values override nothing": {
			`{hostname: h, hostIPC: true, priority: 1, tolerations: [{key: a}]}`, `{hostname: "", hostIPC: false, priority: null, tolerations: []}`,
			`{hostname: h, hostIPC: true, priority: 1, tolerations: [{key: a}]}`,
		},
		"a pointer's zero overrides": {`{priority: 1, hostUsers: true}`, `{priority: 0, hostUsers: false}`, `{priority: 0, hostUsers: false}`},
		"a volume takes one source": {
			`volumes: [{name: v, emptyDir: {medium: Memory}}]`, `volumes: [{name: v, hostPath: {path: /x}}]`, `volumes: [{name: v, hostPath: {path: /x}}]`,
		},
		"the same source merges": {
			`volumes: [{name: v, emptyDir: {medium: Memory}}]`, `volumes: [{name: v, emptyDir: {sizeLimit: 1Gi}}]`,
			`volumes: [{name: v, emptyDir: {medium: Memory, sizeLimit: 1Gi}}]`,
		},
		"a directive removes nothing": {
			`containers: [{name: a, image: i}]`, `containers: [{name: a, $patch: delete}]`, `containers: [{name: a, image: i, $patch: delete}]`,
		},
	})
	check[corev1.Container](t, map[string]example{
		"mounts merge by path and ports by number": {
			`{volumeMounts: [{mountPath: /a, name: p}], ports: [{containerPort: 1, protocol: TCP}]}`,
			`{volumeMounts: [{mountPath: /a, name: q}], ports: [{containerPort: 1, name: q}]}`,
			`{volumeMounts: [{mountPath: /a, name: q}], ports: [{containerPort: 1, protocol: TCP, name: q}]}`,
		},
		"a reference replaces a value": {
			`env: [{name: A, value: p}]`, `env: [{name: A, valueFrom: {secretKeyRef: {key: k}}}]`, `env: [{name: A, valueFrom: {secretKeyRef: {key: k}}}]`,
		},
		"a probe takes one handler": {
			`startupProbe: {httpGet: {port: 1}, periodSeconds: 5}`, `startupProbe: {tcpSocket: {port: 2}}`, `startupProbe: {tcpSocket: {port: 2}, periodSeconds: 5}`,
		},
		"a repeated variable stays repeated": {
			`env: [{name: B}]`, `env: [{name: A, value: p}, {name: A, value: q}]`, `env: [{name: A, value: p}, {name: A, value: q}, {name: B}]`,
		},
	})
}

func TestValuesSkipsNilLayersAndZeroFields(t *testing.T) {
	got, err := Values(&corev1.Container{Name: "a", Image: "old", Args: []string{"x"}}, nil, &corev1.Container{Image: "new"})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(&corev1.Container{Name: "a", Image: "new", Args: []string{"x"}}, got); diff != "" {
		t.Error(diff)
	}
}

// randomPod has no unions and no empty values, where the two merges are meant to differ.
func randomPod(r *rand.Rand) object {
	word := func() any { return fmt.Sprint("w", r.IntN(4)) }
	some := func(fields object) object {
		for _, key := range []string{"image", "args", "env", "ports", "volumeMounts", "subPath", "initContainers", "tolerations", "nodeSelector"} {
			if r.IntN(3) == 0 {
				delete(fields, key)
			}
		}
		return fields
	}
	list := func(item func(id int) object) (items []any) {
		for _, id := range r.Perm(6)[:1+r.IntN(5)] {
			items = append(items, some(item(id)))
		}
		return items
	}
	container := func(id int) object {
		return object{
			"name": fmt.Sprint("c", id), "image": word(), "args": []any{word(), word()},
			"env":   list(func(id int) object { return object{"name": fmt.Sprint("E", id), "value": word()} }),
			"ports": list(func(id int) object { return object{"containerPort": int64(id + 1), "name": word()} }),
			"volumeMounts": list(func(id int) object {
				return object{"mountPath": fmt.Sprint("/", id), "name": word(), "subPath": word()}
			}),
		}
	}
	return some(object{
		"containers": list(container), "initContainers": list(container), "nodeSelector": object{word().(string): word()},
		"tolerations":      list(func(int) object { return object{"key": word()} }),
		"imagePullSecrets": list(func(id int) object { return object{"name": fmt.Sprint("s", id)} }),
	})
}

func TestLayersEqualStrategicMergePatch(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		layers, want := []object{randomPod(r), randomPod(r), randomPod(r)}, object{}
		for _, layer := range layers {
			var err error
			if want, err = strategicpatch.StrategicMergeMapPatch(want, runtime.DeepCopyJSON(layer), corev1.PodSpec{}); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(want, Layers[corev1.PodSpec](layers...)); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
	}
}

func TestLayersAreUnchangedAndRepeatingOneChangesNothing(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 1))
		a, b := randomPod(r), randomPod(r)
		before := []object{runtime.DeepCopyJSON(a), runtime.DeepCopyJSON(b)}
		diff := cmp.Diff(Layers[corev1.PodSpec](a, b), Layers[corev1.PodSpec](a, a, nil, b, b)) + cmp.Diff(before, []object{a, b})
		if diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
	}
}

// Time is linear if ns/item stays level.
func BenchmarkLongLists(b *testing.B) {
	for _, n := range []int{100, 1000, 10_000} {
		var base, over []any
		for i := range n {
			base, over = append(base, object{"name": fmt.Sprint(i), "value": "a"}), append(over, object{"name": fmt.Sprint(2 * (n - i)), "value": "b"})
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				Layers[corev1.Container](object{"env": base}, object{"env": over})
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/item")
		})
	}
}
