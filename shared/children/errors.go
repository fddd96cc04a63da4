package children

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/shared/problem"
)

const (
	// slowRetry is for causes that nothing we watch would announce the end of: someone else's
	// object, a quota, an admission policy.
	slowRetry = 20 * time.Second
	// staleRetry is a backstop. The change that made the reconcile stale usually enqueues the owner sooner.
	staleRetry = 500 * time.Millisecond
)

var errStale = errors.New("the reconcile began from an outdated cache")

// ErrAdopted ends a Write that found one of the owner's children outside the cache. The returned Set
// includes that child, so render again from it.
var ErrAdopted = fmt.Errorf("the child already exists: %w", errStale)

// Error is a failure to write or delete one child.
type Error struct {
	// Child is the wanted or live object, by which a controller can choose the condition to set.
	Child client.Object
	err   error
}

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// Refused tells an answer that will be the same next time from a temporary failure. Someone's broken
// webhook counts, since it can last for hours and the service should say so.
func Refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		(apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook")) || deniedByWebhook(err)
}

// deniedByWebhook goes by the text, since a webhook may answer with any code.
func deniedByWebhook(err error) bool { return err != nil && denial.MatchString(err.Error()) }

var denial = regexp.MustCompile(`admission webhook "[^"]*" denied the request`)

func rejection(request string, err error) error {
	return problem.New(problem.ChildRejected, "the API server rejected the request to %s: %s", request, health.SteadyError(err))
}

func failure(action string, c child, err error) error {
	switch {
	case problem.From(err) != nil:
	case deniedByWebhook(err):
		err = rejection(action+" "+c.String(), err)
	case apierrors.IsConflict(err), apierrors.IsNotFound(err) && c.obj.GetResourceVersion() != "":
		err = errors.Join(errStale, err)
	case c.kind.rules.Optional && (apierrors.IsNotFound(err) || meta.IsNoMatchError(err)):
		// Its CRD has just gone. The next discovery says so, and until then every service would log it.
		err = errors.Join(errStale, err)
	case Refused(err):
		err = rejection(action+" "+c.String(), err)
	default:
		err = fmt.Errorf("%s %s: %w", action, c, err)
	}
	return &Error{Child: c.obj, err: err}
}

// Result turns the errors of a reconcile into what Reconcile returns. A problem has been reported in
// status and is not an error to the work queue.
func Result(errs ...error) (reconcile.Result, error) {
	var result reconcile.Result
	var failures []error
	for _, err := range errs {
		switch p := problem.From(err); {
		case p != nil:
			if result.IsZero() && (p.Reason == problem.NameConflict || p.Reason == problem.ChildRejected) {
				result.RequeueAfter = slowRetry
			}
		case errors.Is(err, errStale):
			result.RequeueAfter = staleRetry
		case err != nil:
			failures = append(failures, err)
		}
	}
	if len(failures) > 0 {
		return reconcile.Result{}, errors.Join(failures...)
	}
	return result, nil
}

// ResultWithin is Result for a reconcile that must run again within a time, if that is positive.
func ResultWithin(within time.Duration, errs ...error) (reconcile.Result, error) {
	result, err := Result(errs...)
	if err == nil {
		result.RequeueAfter = Soonest(result.RequeueAfter, within)
	}
	return result, err
}

// Soonest returns the shortest of the delays that are positive, or zero.
func Soonest(delays ...time.Duration) time.Duration {
	var soonest time.Duration
	for _, d := range delays {
		if d > 0 && (soonest == 0 || d < soonest) {
			soonest = d
		}
	}
	return soonest
}
