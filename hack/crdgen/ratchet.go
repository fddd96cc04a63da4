package main

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"
)

// ratchet lets a stored object keep a value that today's rules refuse, so that it
// can still take a status, be stopped and lose its finalizers.
//
// The API server does that by itself, by ignoring a failed rule whose value has
// not changed. But its comparison follows the schema, and takes any value with a
// preserved unknown field to have changed. Most rules sit above a pod template,
// so they have to make the comparison themselves, in CEL, where it does cover
// unknown fields. CEL has no old value for the items of a plain list, so the
// rules in such a list first move up to the list.
func ratchet(s *schema) {
	if !keepsUnknownFields(s) {
		return
	}
	if s.Items != nil && ptr.Deref(s.XListType, "") != "map" {
		s.XValidations = append(s.XValidations, takeRules(s.Items.Schema, []string{each})...)
	}
	for i := range s.XValidations {
		if r := &s.XValidations[i]; !strings.Contains(r.Rule, "oldSelf") {
			r.Rule = "(" + r.Rule + ") || oldSelf.hasValue() && oldSelf.value() == self"
			r.OptionalOldSelf = new(true)
		}
	}
	editChildren(s, func(_ string, child *schema) { ratchet(child) })
}

func keepsUnknownFields(s *schema) bool {
	keeps := ptr.Deref(s.XPreserveUnknownFields, false)
	editChildren(s, func(_ string, child *schema) { keeps = keeps || keepsUnknownFields(child) })
	return keeps
}

// takeRules removes the rules at and below s, which is at path from a list, and
// returns them as rules on that list.
func takeRules(s *schema, path []string) []rule {
	var taken []rule
	for _, r := range s.XValidations {
		// A fieldPath cannot pass through a list, so the message says where to look.
		where := strings.ReplaceAll(strings.Join(path[1:], "."), "."+each, each) + r.FieldPath
		if where = strings.TrimPrefix(where, "."); where != "" {
			r.Message = where + ": " + r.Message
		}
		taken = append(taken, rule{Rule: lift(path, r.Rule), Message: r.Message})
	}
	s.XValidations = nil
	editChildren(s, func(step string, child *schema) {
		taken = append(taken, takeRules(child, append(slices.Clone(path), step))...)
	})
	return taken
}
