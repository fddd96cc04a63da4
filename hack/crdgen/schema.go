package main

import (
	"regexp"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// each is the step of a path that leads to the items of a list.
const each = "[]"

// edit changes the schema at a dotted path, such as "canary.[].predictor".
func edit(s *schema, path string, change func(*schema)) {
	if path == "" {
		change(s)
		return
	}
	step, rest, _ := strings.Cut(path, ".")
	if step == each {
		edit(s.Items.Schema, rest, change)
		return
	}
	child, ok := s.Properties[step]
	if !ok {
		panic("the schema has no field " + step)
	}
	edit(&child, rest, change)
	s.Properties[step] = child
}

// editChildren visits the fields or the items of s.
func editChildren(s *schema, change func(*schema)) {
	for name := range s.Properties {
		edit(s, name, change)
	}
	if s.Items != nil {
		change(s.Items.Schema)
	}
}

func listOf(item schema) schema {
	return schema{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}}
}

// open is an object that keeps whatever it is given, beside the stated fields.
func open(fields map[string]schema) schema {
	return schema{Type: "object", XPreserveUnknownFields: new(true), Properties: fields}
}

var selfPattern = regexp.MustCompile(`\bself\b`)

// about rewrites a CEL expression on self into one on subject.
func about(subject, expression string) string {
	return selfPattern.ReplaceAllLiteralString(expression, subject)
}

// lift rewrites a rule for the value at path into one for the object where the
// path starts. It holds trivially where a step is absent.
func lift(path []string, expression string) string {
	subject, guards := "self", ""
	for _, step := range path {
		subject += "." + step
		guards += "!has(" + subject + ") || "
	}
	return guards + "(" + about(subject, expression) + ")"
}
