package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// decode reads the same JSON object into each target, over the defaults that the target already holds.
func decode(text string, targets ...any) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	for _, target := range targets {
		if err := json.Unmarshal([]byte(text), target); err != nil {
			return explain(text, err)
		}
	}
	return nil
}

// explain rewords a decoding error in the terms of the person who wrote the JSON.
func explain(text string, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := text[:max(syntax.Offset-1, 0)]
		line, column := strings.Count(before, "\n")+1, len(before)-strings.LastIndex(before, "\n")
		return fmt.Errorf("line %d, column %d: %w; write a valid JSON object", line, column, err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s is a JSON %s; write %s", cmp.Or(mismatch.Field, "the value"), mismatch.Value, describe(mismatch.Type))
	}
	return err
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.String:
		return "a string, in quotes"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a whole number, without quotes"
	}
}

// scalar is a number or a switch that KServe keeps in a string. We take it with or without the quotes.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"', 'n':
		return json.Unmarshal(data, (*string)(s))
	default:
		// A list or an object fails later, where the field's name is known.
		*s = scalar(data)
		return nil
	}
}

// count parses a whole number from 0 to limit. Empty means unset.
func (s scalar) count(field string, limit int32) (*int32, error) {
	if s == "" {
		return nil, nil
	}
	n, err := strconv.ParseInt(string(s), 10, 32)
	if err != nil || n < 0 || n > int64(limit) {
		return nil, fmt.Errorf("%s is %q; write a whole number from 0 to %d", field, s, limit)
	}
	return new(int32(n)), nil
}

// flag parses a switch. Empty means off.
func (s scalar) flag(field string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(string(s), "false"))
	if err != nil {
		return false, fmt.Errorf(`%s is %q; write "true" or "false"`, field, s)
	}
	return on, nil
}

// addTo parses a quantity into list. Empty means unset.
func (s scalar) addTo(list corev1.ResourceList, name corev1.ResourceName, field string) error {
	if s == "" {
		return nil
	}
	quantity, err := resource.ParseQuantity(string(s))
	if err != nil || quantity.Sign() < 0 {
		return fmt.Errorf("%s is %q; write a quantity such as 100m or 1Gi", field, s)
	}
	list[name] = quantity
	return nil
}

// quantities are the four resource fields that several keys share.
type quantities struct {
	CPURequest    scalar `json:"cpuRequest"`
	CPULimit      scalar `json:"cpuLimit"`
	MemoryRequest scalar `json:"memoryRequest"`
	MemoryLimit   scalar `json:"memoryLimit"`
}

// requirements parses the fields that were given over their defaults. prefix is their path within the key.
func (q quantities) requirements(prefix string, defaults quantities) (corev1.ResourceRequirements, error) {
	out := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, r := range []struct {
		name                                         corev1.ResourceName
		request, limit, defaultRequest, defaultLimit scalar
	}{
		{corev1.ResourceCPU, q.CPURequest, q.CPULimit, defaults.CPURequest, defaults.CPULimit},
		{corev1.ResourceMemory, q.MemoryRequest, q.MemoryLimit, defaults.MemoryRequest, defaults.MemoryLimit},
	} {
		field := prefix + string(r.name)
		if err := cmp.Or(r.request.addTo(out.Requests, r.name, field+"Request"), r.limit.addTo(out.Limits, r.name, field+"Limit")); err != nil {
			return out, err
		}
		request := out.Requests[r.name]
		limit, limited := out.Limits[r.name]
		switch {
		case !limited || request.Cmp(limit) <= 0:
		// A default gives way to the one value that was set.
		case r.request == r.defaultRequest:
			out.Requests[r.name] = limit
		case r.limit == r.defaultLimit:
			out.Limits[r.name] = request
		default:
			return out, fmt.Errorf("%[1]sRequest (%[2]s) is above %[1]sLimit (%[3]s); lower the request or raise the limit", field, r.request, r.limit)
		}
	}
	return out, nil
}

// oneOf returns the choice that value spells, in any case.
func oneOf[T ~string](field string, value T, choices ...T) (T, error) {
	names := make([]string, len(choices))
	for i, choice := range choices {
		if strings.EqualFold(string(value), string(choice)) {
			return choice, nil
		}
		names[i] = string(choice)
	}
	return "", fmt.Errorf("%s is %q; write one of %s", field, value, strings.Join(names, ", "))
}

// check applies one of Kubernetes' validation functions to a field that may be empty.
func check(field, value string, validate func(string) []string, want string) error {
	if value != "" && len(validate(value)) > 0 {
		return fmt.Errorf("%s is %q; write %s", field, value, want)
	}
	return nil
}
