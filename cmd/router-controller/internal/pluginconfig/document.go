package pluginconfig

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/internal/memo"
	"github.com/quartet-serving/quartet/internal/sizelimit"
)

const (
	configKind = "EndpointPickerConfig"

	keyAPIVersion = "apiVersion"
	keyPlugins    = "plugins"
	keyProfiles   = "schedulingProfiles"
	keyType       = "type"
	keyName       = "name"
	keyParameters = "parameters"
	keyRef        = "pluginRef"
)

var errTooLong = fmt.Errorf("it is longer than the limit of %d KiB; mount it as a file and pass --config-file", MaxText>>10)

// A document is an EndpointPickerConfig. It stays untyped because its schema is the picker's, which
// differs between versions, and what we do not know must pass through.
type document object

// An object is a mapping in a document.
type object map[string]any

// parse checks as much of the shape as the edits rely on. The rest is for the picker to check.
func parse(text string) (document, error) {
	if len(text) > MaxText {
		return nil, errTooLong
	}
	read := asJSON.Get(text, func() (c converted) {
		if c.err = sizelimit.CheckAliases(text, sizelimit.MaxAliasedConfig); c.err == nil {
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
	for i, item := range items {
		if entry, _ := item.(map[string]any); object(entry).text(key) == "" {
			return fmt.Errorf("%s%s[%d] must be a mapping with a %s", path, list, i, key)
		}
	}
	return nil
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

// String returns the document as YAML.
func (d document) String() string {
	// All that it holds came from JSON, or from literals here.
	raw, _ := json.Marshal(d)
	return asYAML.Get(sha256.Sum256(raw), func() string {
		text, _ := yaml.JSONToYAML(raw)
		return string(text)
	})
}

func (d document) plugins() []object { return object(d).list(keyPlugins) }

func (d document) setPlugins(plugins []object) { object(d).setList(keyPlugins, plugins) }

func (d document) ofType(types ...string) []object {
	return slices.DeleteFunc(d.plugins(), func(p object) bool { return !p.is(types...) })
}

// ensure returns the first plugin of a type, which it declares if there is none.
func (d document) ensure(pluginType string) object {
	if found := d.ofType(pluginType); len(found) > 0 {
		return found[0]
	}
	plugin := object{keyType: pluginType}
	d.setPlugins(append(d.plugins(), plugin))
	return plugin
}

// retype changes a type of plugin. One without a name goes by its type, so references follow.
func (d document) retype(from, to string) {
	for _, plugin := range d.ofType(from) {
		old := plugin.name()
		plugin[keyType] = to
		redirect(map[string]any(d), old, plugin.name())
	}
}

// redirect changes every pluginRef at any depth, since profiles are not alone in having them.
func redirect(value any, from, to string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			redirect(item, from, to)
		}
	case map[string]any:
		if object(value).text(keyRef) == from {
			value[keyRef] = to
		}
		for _, item := range value {
			redirect(item, from, to)
		}
	}
}

func (o object) is(types ...string) bool { return slices.Contains(types, o.text(keyType)) }

// name is what other parts of the config call a plugin.
func (o object) name() string { return cmp.Or(o.text(keyName), o.text(keyType)) }

func (o object) text(key string) string {
	text, _ := o[key].(string)
	return text
}

// at returns the mapping under a key, or nil.
func (o object) at(key string) object {
	found, _ := o[key].(map[string]any)
	return found
}

// child returns the mapping under a key, which it adds if there is none.
func (o object) child(key string) object {
	if o.at(key) == nil {
		o[key] = map[string]any{}
	}
	return o.at(key)
}

// setDefault sets a key that is unset, and returns the text that it then has.
func (o object) setDefault(key, value string) string {
	if o[key] == nil || o[key] == "" {
		o[key] = value
	}
	return o.text(key)
}

// take removes a key and returns its value.
func (o object) take(key string) (any, bool) {
	value, ok := o[key]
	delete(o, key)
	return value, ok
}

// dropIfEmpty removes a mapping that edits have emptied.
func (o object) dropIfEmpty(key string) {
	if len(o.at(key)) == 0 {
		delete(o, key)
	}
}

func (o object) list(key string) []object {
	items, _ := o[key].([]any)
	var objects []object
	for _, item := range items {
		if entry, ok := item.(map[string]any); ok {
			objects = append(objects, entry)
		}
	}
	return objects
}

func (o object) setList(key string, objects []object) {
	items := make([]any, len(objects))
	for i, entry := range objects {
		items[i] = map[string]any(entry)
	}
	o[key] = items
}
