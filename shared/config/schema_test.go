package config_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

// valuesSchema is the part of JSON Schema that names fields.
type valuesSchema struct {
	Properties    map[string]valuesSchema
	PropertyNames struct{ Enum []string }
}

func (s valuesSchema) fields() sets.Set[string] {
	all := sets.New(s.PropertyNames.Enum...)
	for _, nested := range s.Properties {
		all = all.Union(nested.fields())
	}
	return all
}

// Some fields are declared inside the parse functions, so they are found in the source.
func TestTheChartAcceptsExactlyTheFieldsThatAreRead(t *testing.T) {
	read := sets.New[string]()
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		for _, tag := range regexp.MustCompile(`json:"(\w+)"`).FindAllSubmatch(readFile(t, file), -1) {
			read.Insert(string(tag[1]))
		}
	}
	var values valuesSchema
	if err := json.Unmarshal(readFile(t, "../../charts/quartet/values.schema.json"), &values); err != nil {
		t.Fatal(err)
	}
	schema := values.Properties["config"]
	if differ := sets.KeySet(schema.Properties).SymmetricDifference(sets.New(allKeys...)); len(differ) > 0 {
		t.Errorf("the keys %v are in only one of values.schema.json and this package", sets.List(differ))
	}
	if differ := schema.fields().SymmetricDifference(read); len(differ) > 0 {
		t.Errorf("the fields %v are in only one of values.schema.json and this package", sets.List(differ))
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}
