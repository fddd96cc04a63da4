package expand

import (
	"fmt"
	"regexp"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/quartet-serving/quartet/internal/memo"
)

// trees are shared by all Expanders, since most templates come from a few presets. A key starts with the
// names of the added functions, which decide whether a text parses.
var trees = memo.New[string, *parse.Tree](64)

// maxSharedNodes bounds the memory of trees. A node can take a hundred times the size of its text.
const maxSharedNodes = 1000

func (e *Expander) parse(text string) (t *template.Template, err error) {
	t = e.root.New("t")
	t.Tree = memo.OfText(trees, e.funcNames+"\n"+text, func() *parse.Tree {
		if tree, nodes, err := parseMetered(t, text); err == nil && nodes <= maxSharedNodes {
			return tree
		}
		return nil
	})
	if t.Tree == nil {
		t.Tree, _, err = parseMetered(t, text)
	}
	return t, err
}

// assignment matches each place where a variable is set. One action can hold any number of them.
var assignment = regexp.MustCompile(`\$[\pL\pN_]*\s*(:?=|,\s*\$[\pL\pN_]*\s*:?=)`)

// parseMetered parses a text with the functions of t, and leaves t as it is.
func parseMetered(t *template.Template, text string) (tree *parse.Tree, nodes int, err error) {
	if strings.Count(text, "{{") > maxActions {
		return nil, 0, fmt.Errorf("the string has more than the limit of %d template actions; split it", maxActions)
	}
	// Counting spares most strings the regular expression.
	if strings.Count(text, "=") > maxVariables && len(assignment.FindAllStringIndex(text, maxVariables+1)) > maxVariables {
		return nil, 0, fmt.Errorf("the string sets variables more than the limit of %d times; split it", maxVariables)
	}
	if t, err = template.Must(t.Clone()).Parse(text); err != nil {
		return nil, 0, tidy(err)
	}
	if len(t.Templates()) > 1 {
		return nil, 0, errCalls
	}
	nodes, err = meter(t.Root)
	return t.Tree, nodes, err
}
