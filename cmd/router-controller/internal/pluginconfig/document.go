package pluginconfig

import (
	"cmp"
	"slices"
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

// A document is an EndpointPickerConfig. It stays untyped because its schema is the picker's, which
// differs between versions, and what we do not know must pass through.
type document object

// An object is a mapping in a document.
type object map[string]any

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
