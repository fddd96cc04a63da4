package decode

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/quartet-serving/quartet/shared/problem"
)

// maxTypos is how far a name may be from a real one and still be taken for it.
const maxTypos = 2

func unknownField(key string, parent *field.Path, t reflect.Type) error {
	path := parent.Child(key[:min(len(key), 80)])
	nearest, best := "", maxTypos+1
	for _, name := range slices.Sorted(maps.Keys(Fields(t))) {
		if max(len(key)-len(name), len(name)-len(key)) > maxTypos {
			continue
		}
		if d := editDistance(strings.ToLower(key), strings.ToLower(name)); d < best {
			nearest, best = name, d
		}
	}
	if nearest == "" {
		return problem.New(problem.InvalidSpec, "%s is an unknown field; check its spelling and indentation, or remove it", path)
	}
	return problem.New(problem.InvalidSpec, "%s is an unknown field; did you mean %q?", path, nearest)
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
