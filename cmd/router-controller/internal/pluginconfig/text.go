package pluginconfig

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/internal/memo"
	"github.com/quartet-serving/quartet/internal/sizelimit"
)

// These keep the edited text from being far longer than the given one. Each level of nesting indents every
// line below it, and an edit may copy a plugin's name into every reference.
const (
	maxDepth   = 24
	maxEntries = 256
	maxName    = 253
)

var errTooLong = fmt.Errorf("it is longer than the limit of %d KiB; mount it as a file and pass --config-file", MaxText>>10)

// parse checks as much of the shape as the edits rely on. The rest is for the picker to check.
func parse(text string) (document, error) {
	if len(text) > MaxText {
		return nil, errTooLong
	}
	read := asJSON.Get(text, func() (c converted) {
		if c.err = sizelimit.CheckYAML(text, sizelimit.MaxAliasedConfig); c.err == nil {
			c.raw, c.err = yaml.YAMLToJSONStrict([]byte(text))
		}
		return c
	})
	if read.err != nil {
		return nil, read.err
	}
	var d map[string]any
	if json.Unmarshal(read.raw, &d) != nil || len(d) == 0 {
		return nil, errors.New("write a mapping with apiVersion, kind and plugins")
	}
	if nested(d, maxDepth) {
		return nil, fmt.Errorf("it is nested deeper than the limit of %d levels; flatten it", maxDepth)
	}
	if kind, given := d["kind"]; given && kind != configKind {
		return nil, fmt.Errorf("set its kind to %s", configKind)
	}
	if err := cmp.Or(checkList(d, "", keyPlugins, keyType), checkList(d, "", keyProfiles, keyName)); err != nil {
		return nil, err
	}
	for i, plugin := range object(d).list(keyPlugins) {
		if plugin[keyParameters] != nil && plugin.at(keyParameters) == nil {
			return nil, fmt.Errorf("%s[%d].%s must be a mapping", keyPlugins, i, keyParameters)
		}
	}
	for i, profile := range object(d).list(keyProfiles) {
		if err := checkList(profile, fmt.Sprintf("%s[%d].", keyProfiles, i), keyPlugins, keyRef); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// checkList requires that a list, if present, holds mappings that each have some text under a key.
func checkList(parent object, path, list, key string) error {
	items, ok := parent[list].([]any)
	if !ok && parent[list] != nil {
		return fmt.Errorf("%s%s must be a list", path, list)
	}
	if len(items) > maxEntries {
		return fmt.Errorf("%s%s has more than the limit of %d entries; remove some", path, list, maxEntries)
	}
	for i, item := range items {
		switch entry, _ := item.(map[string]any); {
		case object(entry).text(key) == "":
			return fmt.Errorf("%s%s[%d] must be a mapping with a %s", path, list, i, key)
		case len(object(entry).name()) > maxName:
			return fmt.Errorf("%s%s[%d] has a name of more than the limit of %d bytes; shorten it", path, list, i, maxName)
		}
	}
	return nil
}

// nested reports whether a value has anything more than a number of levels below it.
func nested(value any, levels int) bool {
	items, _ := value.([]any)
	if mapping, ok := value.(map[string]any); ok {
		items = slices.Collect(maps.Values(mapping))
	}
	return levels < 0 || slices.ContainsFunc(items, func(item any) bool { return nested(item, levels-1) })
}

// Reading and writing YAML are slow, and most services have one of a few configs.
var (
	asJSON = memo.New[string, converted](16)
	asYAML = memo.New[[sha256.Size]byte, string](16)
)

type converted struct {
	raw []byte
	err error
}

func (d document) encoded() []byte {
	// All that it holds came from JSON, or from literals here.
	raw, _ := json.Marshal(d)
	return raw
}

// String returns the document as YAML. A text that is too long to use is cut off one byte past the limit.
func (d document) String() string {
	raw := d.encoded()
	return asYAML.Get(sha256.Sum256(raw), func() string {
		text, _ := yaml.JSONToYAML(raw)
		return string(text[:min(len(text), MaxText+1)])
	})
}
