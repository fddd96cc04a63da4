package sizelimit

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxPluginConfig keeps a scheduler's plugin config within the 128 KiB that Linux allows one argument.
	MaxPluginConfig = 120 << 10
	// MaxAliasedConfig is the most that aliases may add to a scheduler's plugin config.
	MaxAliasedConfig = 256 << 10
	// MaxAliasedFile is the most that they may add to a document in a file.
	MaxAliasedFile = 32 << 20

	// valueBytes is what a value counts for, besides its text.
	valueBytes = 16
)

// tagDirective gives a prefix that the parser copies into every tagged value.
var tagDirective = regexp.MustCompile(`%TAG[ \t]+!`)

// CheckYAML returns an error if a YAML document may stand for more than limit bytes beyond its own text.
// The YAML libraries bound the number of aliased values, but each may be a long text.
func CheckYAML(text string, limit int) error {
	if tagDirective.MatchString(text) {
		return errors.New("YAML's %TAG directive is not supported; remove it")
	}
	if !strings.Contains(text, "&") || !strings.Contains(text, "*") {
		return nil
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return err
	}
	// The budget also ends the walk of an anchor that contains itself.
	left := limit
	for pending := []visit{{node: &document}}; len(pending) > 0; {
		at := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		next := at.node.Content
		if at.node.Alias != nil {
			next, at.aliased = []*yaml.Node{at.node.Alias}, true
		}
		for _, node := range next {
			if at.aliased {
				left -= valueBytes + len(node.Value)
			}
			pending = append(pending, visit{node, at.aliased})
		}
		if left < 0 {
			return fmt.Errorf("its YAML aliases stand for more than the limit of %d KiB; use fewer or shorter ones", limit>>10)
		}
	}
	return nil
}

// A visit is a node, and whether an alias led to it.
type visit struct {
	node    *yaml.Node
	aliased bool
}
