package expand

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"
)

// loopFunc ends the pipeline of every range, to charge the whole loop before its first turn.
const loopFunc = "_loop"

var (
	errCalls = errors.New("define, block and template are not allowed; write the text in place")
	errSteps = fmt.Errorf("template loops exceed the limit of %d steps; range over less", MaxSteps)
)

// meter returns the cost of running a node once, and makes each range below it pay for its turns.
func meter(node parse.Node) (int, error) {
	switch n := node.(type) {
	case *parse.TemplateNode:
		return 0, errCalls
	case *parse.ListNode:
		if n == nil {
			return 0, nil
		}
		return meterAll(n.Nodes...)
	case *parse.ActionNode:
		return meter(n.Pipe)
	case *parse.PipeNode:
		var args []parse.Node
		for _, command := range n.Cmds {
			args = append(args, command.Args...)
		}
		return meterAll(args...)
	case *parse.ChainNode:
		return meter(n.Node)
	case *parse.IfNode:
		return meterAll(n.Pipe, n.List, n.ElseList)
	case *parse.WithNode:
		return meterAll(n.Pipe, n.List, n.ElseList)
	case *parse.RangeNode:
		cost, err := meterAll(n.Pipe, n.List, n.ElseList)
		n.Pipe.Cmds = append(n.Pipe.Cmds, &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{
			parse.NewIdentifier(loopFunc),
			&parse.NumberNode{NodeType: parse.NodeNumber, IsInt: true, Int64: int64(cost), Text: strconv.Itoa(cost)},
		}})
		return cost, err
	}
	return 1, nil
}

func meterAll(nodes ...parse.Node) (int, error) {
	total := 1
	for _, node := range nodes {
		cost, err := meter(node)
		if err != nil {
			return 0, err
		}
		total += cost
	}
	return total, nil
}

// boundedFuncs replaces each built-in function that can return more than it was given.
func (e *Expander) boundedFuncs() template.FuncMap {
	return template.FuncMap{
		loopFunc:   e.payLoop,
		"printf":   e.printf,
		"print":    e.joining(fmt.Sprint),
		"println":  e.joining(fmt.Sprintln),
		"html":     e.joining(template.HTMLEscaper),
		"js":       e.joining(template.JSEscaper),
		"urlquery": e.joining(template.URLQueryEscaper),
	}
}

func (e *Expander) payLoop(cost int, over any) (any, error) {
	var turns int64
	switch v := reflect.ValueOf(over); {
	case v.CanInt():
		turns = v.Int()
	case v.CanUint():
		turns = int64(min(v.Uint(), MaxSteps+1))
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Map:
		turns = int64(v.Len())
	}
	if e.steps += int(min(max(turns, 0), MaxSteps+1)) * max(cost, 1); e.steps > MaxSteps || e.steps < 0 {
		return nil, errSteps
	}
	return over, nil
}

// payArgs returns the length of the longest argument when printed.
func (e *Expander) payArgs(args []any) (int, error) {
	longest := 0
	for _, arg := range args {
		size := len(fmt.Sprint(arg))
		if err := e.Spend(size); err != nil {
			return 0, err
		}
		longest = max(longest, size)
	}
	return longest, nil
}

func (e *Expander) joining(join func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		if _, err := e.payArgs(args); err != nil {
			return "", err
		}
		return e.Pay(join(args...))
	}
}

// wideVerb matches a verb whose width or precision is taken from an argument or has three digits.
var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\*|\d{3})`)

func (e *Expander) printf(format string, args ...any) (string, error) {
	if wideVerb.MatchString(format) {
		return "", errors.New("a width or precision must be a number under 100")
	}
	longest, err := e.payArgs(args)
	if err != nil {
		return "", err
	}
	// Each verb may print the longest argument again.
	if strings.Count(format, "%")*longest > MaxOutput {
		return "", errOutput
	}
	return e.Pay(fmt.Sprintf(format, args...))
}
