package docs_test

import (
	"errors"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"strings"
	"testing"
)

const module = "github.com/quartet-serving/quartet/"

// source is the product's code, with what it takes to follow a string back to where it is written.
type source struct {
	files    fs.FS
	fset     *token.FileSet
	info     *types.Info
	packages map[string]*types.Package
	// given holds every expression that is assigned, passed or returned to a variable.
	given map[types.Object][]ast.Expr
	// passed holds the results of a call that are assigned to a variable.
	passed map[types.Object][]types.Object
	// reasons are the expressions that go into a field named Reason, and events those that go to Eventf.
	reasons, events []ast.Expr
}

func load(t *testing.T, files fs.FS) *source {
	t.Helper()
	s := &source{
		files: files, fset: token.NewFileSet(), packages: map[string]*types.Package{},
		given: map[types.Object][]ast.Expr{}, passed: map[types.Object][]types.Object{},
		info: &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}},
	}
	for _, top := range []string{"cmd", "shared"} {
		err := fs.WalkDir(files, top, func(dir string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_, err = s.Import(module + dir)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// Import checks our own packages only. Others' would take a build, and no reason of ours is written
// there, so the type errors that their absence causes are dropped.
func (s *source) Import(importPath string) (*types.Package, error) {
	dir, ours := strings.CutPrefix(importPath, module)
	if !ours {
		return nil, errors.ErrUnsupported
	}
	if known := s.packages[dir]; known != nil {
		return known, nil
	}
	names, _ := fs.Glob(s.files, path.Join(dir, "*.go"))
	var files []*ast.File
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		text, err := fs.ReadFile(s.files, name)
		if err != nil {
			return nil, err
		}
		file, err := parser.ParseFile(s.fset, name, text, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	s.packages[dir], _ = (&types.Config{Importer: s, Error: func(error) {}}).Check(importPath, s.fset, files, s.info)
	for _, file := range files {
		s.index(file, nil)
	}
	return s.packages[dir], nil
}

// index records where values go under a node. Function is the one that the node is in.
func (s *source) index(root ast.Node, function *types.Signature) {
	ast.Inspect(root, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncDecl:
			s.index(n.Body, s.signature(n.Name))
			return false
		case *ast.FuncLit:
			s.index(n.Body, s.signature(n))
			return false
		case *ast.ReturnStmt:
			if function != nil && function.Results().Len() == len(n.Results) {
				s.fill(function.Results(), n.Results)
			}
		case *ast.CallExpr:
			if nameOf(n.Fun) == "Eventf" {
				s.events = append(s.events, n.Args[3])
			} else if callee := s.signature(n.Fun); callee != nil {
				s.fill(callee.Params(), n.Args)
			}
		case *ast.AssignStmt:
			s.assign(n.Lhs, n.Rhs...)
		case *ast.ValueSpec:
			for i, value := range n.Values {
				s.assign([]ast.Expr{n.Names[i]}, value)
			}
		case *ast.KeyValueExpr:
			s.assign([]ast.Expr{n.Key}, n.Value)
		case *ast.RangeStmt:
			s.assign([]ast.Expr{n.Value}, n.X)
		}
		return true
	})
}

func (s *source) fill(variables *types.Tuple, values []ast.Expr) {
	for i := range min(variables.Len(), len(values)) {
		variable := variables.At(i).Origin()
		s.given[variable] = append(s.given[variable], values[i])
	}
}

func (s *source) assign(targets []ast.Expr, values ...ast.Expr) {
	for i, target := range targets {
		variable := s.object(target)
		switch {
		case len(values) == len(targets) && nameOf(target) == "Reason":
			s.reasons = append(s.reasons, values[i])
		case variable == nil:
		case len(values) == len(targets):
			s.given[variable] = append(s.given[variable], values[i])
		default:
			if call, ok := values[0].(*ast.CallExpr); ok && s.signature(call.Fun) != nil {
				s.passed[variable] = append(s.passed[variable], s.signature(call.Fun).Results().At(i).Origin())
			}
		}
	}
}

func identOf(expr ast.Expr) *ast.Ident {
	if selector, ok := expr.(*ast.SelectorExpr); ok {
		return selector.Sel
	}
	ident, _ := expr.(*ast.Ident)
	return ident
}

func nameOf(expr ast.Expr) string {
	if ident := identOf(expr); ident != nil {
		return ident.Name
	}
	return ""
}

func (s *source) object(expr ast.Expr) types.Object {
	object := s.info.ObjectOf(identOf(expr))
	if variable, ok := object.(*types.Var); ok {
		return variable.Origin()
	}
	return object
}

func (s *source) signature(function ast.Expr) *types.Signature {
	signature, _ := s.info.TypeOf(function).(*types.Signature)
	return signature
}

// texts maps each string that some expressions can hold to a place where it is written. In one that is
// put together at run time, * stands for each part that varies.
type texts map[string]string

type tracer struct {
	*source
	t       *testing.T
	found   texts
	visited map[types.Object]bool
}

func (s *source) trace(t *testing.T, exprs ...ast.Expr) texts {
	r := tracer{source: s, t: t, found: texts{}, visited: map[types.Object]bool{}}
	r.follow(exprs...)
	delete(r.found, "")
	return r.found
}

func (r tracer) follow(exprs ...ast.Expr) {
	for _, expr := range exprs {
		place := r.fset.Position(expr.Pos()).String()
		if text := r.pattern(expr); text != "*" {
			r.found[text] = place
			continue
		}
		switch e := expr.(type) {
		case *ast.Ident, *ast.SelectorExpr:
			// A Reason that is read was either found where it was set, or is another controller's.
			if nameOf(e) != "Reason" {
				r.followVariable(r.object(e))
			}
		case *ast.CompositeLit:
			r.follow(e.Elts...)
		case *ast.CallExpr:
			r.followCall(e, place)
		default:
			r.t.Errorf("%s: cannot tell which reasons %s gives; use a constant", place, types.ExprString(e))
		}
	}
}

func (r tracer) followCall(call *ast.CallExpr, place string) {
	switch callee, name := r.signature(call.Fun), types.ExprString(call.Fun); {
	case callee != nil:
		r.followVariable(callee.Results().At(0).Origin())
	case r.info.Types[call.Fun].IsType(), name == "cmp.Or", name == "sets.New":
		r.follow(call.Args...)
	default:
		r.t.Errorf("%s: cannot tell which reasons %s gives; use a constant", place, name)
	}
}

func (r tracer) followVariable(variable types.Object) {
	if r.visited[variable] {
		return
	}
	r.visited[variable] = true
	r.follow(r.given[variable]...)
	for _, result := range r.passed[variable] {
		r.followVariable(result)
	}
}

func (s *source) pattern(expr ast.Expr) string {
	if value := s.info.Types[expr].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value)
	}
	if sum, ok := expr.(*ast.BinaryExpr); ok && sum.Op == token.ADD {
		return s.pattern(sum.X) + s.pattern(sum.Y)
	}
	return "*"
}
