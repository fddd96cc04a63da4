package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// optionalWait is how long the first list of an optional kind may hold up everything else once no first list
// makes progress. It goes on afterwards.
const optionalWait = 10 * time.Second

var errSlowList = errors.New("the first list has not finished")

// An attempt is a start of an optional feed. Only Sync uses it.
type attempt struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// Err returns an error while the kind is served but cannot be listed, as when its conversion webhook is
// down. The kind then counts as installed, since failing to look is not finding nothing.
func (f *feed) Err() error {
	if cause := f.failure.Load(); cause != nil && !f.running() {
		return fmt.Errorf("the API server cannot list %s, so check its CRD and any conversion webhook: %w", f.gvk.GroupKind(), *cause)
	}
	return nil
}

func (f *feed) installed() bool { return f.running() || f.failure.Load() != nil }

func (f *feed) fail(ctx context.Context, cause error) {
	if f.failure.Swap(&cause) == nil {
		log.FromContext(ctx).Error(cause, "Cannot list an optional kind; only the services that use it are affected", "kind", f.gvk.GroupKind().String())
		f.set.reads.enqueueKind(f.gvk)
	}
}

// followOptional starts or stops the feed to match whether its kind is served.
func (f *feed) followOptional(ctx context.Context, served bool) {
	if !served {
		f.withdraw(ctx)
		return
	}
	if f.attempt != nil {
		select {
		case <-f.attempt.done:
		default:
			return
		}
	}
	if f.running() {
		return
	}
	feedCtx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	f.attempt = &attempt{cancel, done}
	go func() {
		defer close(done)
		if err := f.run(feedCtx); err == nil {
			f.logServed(ctx, true)
		} else if feedCtx.Err() == nil {
			f.fail(ctx, err)
		}
	}()
	if f.failure.Load() == nil && !f.set.listsFinish(done) {
		f.fail(ctx, f.whySlow())
	}
}

// listsFinish waits for done, unless first lists stop arriving. In a large cluster they are slow, not broken,
// and reconciles that began without them would fail.
func (s *Set) listsFinish(done <-chan struct{}) bool {
	for {
		before := s.listed.Load()
		select {
		case <-done:
			return true
		case <-time.After(optionalWait):
			if s.listed.Load() == before {
				return false
			}
		}
	}
}

func (f *feed) whySlow() error {
	if cause := f.lastListErr.Load(); cause != nil {
		return *cause
	}
	return errSlowList
}

func (f *feed) withdraw(ctx context.Context) {
	if f.attempt != nil {
		f.attempt.cancel()
		<-f.attempt.done
	}
	was := f.installed()
	f.attempt = nil
	f.stop.Store(nil)
	f.failure.Store(nil)
	f.lastListErr.Store(nil)
	if was {
		f.logServed(ctx, false)
		f.set.reads.enqueueKind(f.gvk)
	}
}

func (f *feed) logServed(ctx context.Context, served bool) {
	log.FromContext(ctx).Info("An optional kind changed", "kind", f.gvk.GroupKind().String(), "served", served)
}
