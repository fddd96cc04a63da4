package pluginconfig

import (
	"slices"
	"strconv"
	"strings"
)

// CommandLine is a container's command and args. A flag may be in either, with one dash or two, and
// with its value after an equals sign or in the next word.
type CommandLine struct {
	Command, Args []string
}

// Clone returns a copy that can be changed.
func (c CommandLine) Clone() CommandLine {
	return CommandLine{Command: slices.Clone(c.Command), Args: slices.Clone(c.Args)}
}

// Value returns the value of a flag that takes one. As in the picker, the last one counts.
func (c CommandLine) Value(names ...string) (value string, given bool) {
	for _, words := range [][]string{c.Command, c.Args} {
		for _, use := range uses(words, names, true) {
			value, given = use.value, true
		}
	}
	return value, given
}

// Switch returns the value of a boolean flag, which never takes the next word.
func (c CommandLine) Switch(name string) (on, given bool) {
	for _, use := range uses(slices.Concat(c.Command, c.Args), []string{name}, false) {
		on, _ = strconv.ParseBool(use.value)
		given = true
	}
	return on, given
}

// dangling returns the last word if it is one of these flags, which would take the next word added as its value.
func (c CommandLine) dangling(names []string) string {
	words := slices.Concat(c.Command, c.Args)
	if all := uses(append(words, ""), names, true); len(all) > 0 && all[len(all)-1].last == len(words) {
		return words[len(words)-1]
	}
	return ""
}

// Remove takes out a flag that has a value.
func (c *CommandLine) Remove(names ...string) { c.remove(names, true) }

func (c *CommandLine) remove(names []string, valued bool) {
	for _, words := range []*[]string{&c.Command, &c.Args} {
		for _, use := range slices.Backward(uses(*words, names, valued)) {
			*words = slices.Delete(*words, use.first, use.last+1)
		}
	}
}

// set changes a flag's value where it stands, or adds the flag under its first name.
func (c *CommandLine) set(value string, names ...string) {
	for _, words := range [][]string{c.Args, c.Command} {
		if all := uses(words, names, true); len(all) > 0 {
			use := all[len(all)-1]
			words[use.last] = strings.TrimSuffix(words[use.last], use.value) + value
			return
		}
	}
	c.Args = append(c.Args, "--"+names[0], value)
}

// A use is one occurrence of a flag, in the words from first to last.
type use struct {
	first, last int
	value       string
}

func uses(words, names []string, valued bool) []use {
	var found []use
	for i := 0; i < len(words); i++ {
		flag, value, joined := strings.Cut(words[i], "=")
		name, dashed := strings.CutPrefix(flag, "-")
		switch {
		case !dashed || !slices.Contains(names, strings.TrimPrefix(name, "-")):
		case joined:
			found = append(found, use{i, i, value})
		case !valued:
			found = append(found, use{i, i, "true"})
		case i+1 < len(words):
			found = append(found, use{i, i + 1, words[i+1]})
			i++
		}
	}
	return found
}
