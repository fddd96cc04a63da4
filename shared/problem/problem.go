// Package problem separates what a person must mend from what a retry may cure.
//
// A Problem becomes a condition and is not retried: the edit that mends it wakes the controller.
// Every other error is returned to the work queue.
package problem

import (
	"errors"
	"fmt"
)

// Reasons that more than one controller reports.
const (
	InvalidSpec      = "InvalidSpec"
	InvalidConfigMap = "InvalidConfigMap"
	NameConflict     = "NameConflict"
	CRDNotInstalled  = "CRDNotInstalled"
	ChildRejected    = "ChildRejected"
	OutOfScope       = "OutOfScope"
)

// Problem is a fault in someone's input.
type Problem struct {
	// Reason is a CamelCase constant, used as the condition's reason.
	Reason string
	// Message names the field or object, and the cure. It holds nothing that changes between passes.
	Message string
}

// New returns a Problem as an error.
func New(reason, format string, args ...any) error {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Message }

// From returns the Problem in err's chain, or nil. Context that was wrapped around it joins its message.
func From(err error) *Problem {
	p, ok := errors.AsType[*Problem](err)
	if !ok {
		return nil
	}
	return &Problem{Reason: p.Reason, Message: err.Error()}
}

// Retryable returns err unless it is a Problem.
func Retryable(err error) error {
	if _, ok := errors.AsType[*Problem](err); ok {
		return nil
	}
	return err
}
