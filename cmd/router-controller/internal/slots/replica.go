package slots

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/quartet-serving/quartet/shared/app"
)

// timing derives every period from the duration of a Lease. The figures are for 15 seconds.
type timing struct{ lease time.Duration }

// renewEvery is 3 s, and renewWithin 10 s: a replica that cannot renew has stopped after 13 s, before
// another may start.
func (t timing) renewEvery() time.Duration  { return t.lease / 5 }
func (t timing) renewWithin() time.Duration { return t.lease * 2 / 3 }

// lookEvery is 1.5 s. The Leases are listed rather than watched, because a watch that has stalled
// looks just like peers that have died.
func (t timing) lookEvery() time.Duration { return min(t.lease/10, 2*time.Second) }

// A hand-over takes a drain, a release and a look, which together stay under ten seconds.
const (
	drainTimeout   = 3 * time.Second
	requestTimeout = 5 * time.Second
)

// replica is this process's part in the election.
type replica struct {
	timing
	gate   *gate
	log    logr.Logger
	synced <-chan struct{}
	client coordinationclient.LeasesGetter
	// catchUp is watch.Set.CatchUp.
	catchUp func(context.Context) error

	component, namespace string
	// identity holds all of the process's Leases, and memberName names its own.
	identity, memberName string

	// Only Start's goroutine uses these.
	roster roster
	terms  [count]*term
}

func newReplica(a *app.App, g *gate) (*replica, error) {
	leases, err := coordinationclient.NewForConfigAndClient(a.GetConfig(), a.GetHTTPClient())
	if err != nil {
		return nil, fmt.Errorf("make a client for Leases: %w", err)
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("name this replica: %w", err)
	}
	id := string(uuid.NewUUID())
	return &replica{
		timing: timing{a.Election.LeaseDuration}, gate: g, log: a.GetLogger().WithName("slots"), synced: a.Watches.Synced(), client: leases,
		catchUp:   a.Watches.CatchUp,
		component: a.Name, namespace: a.SystemNamespace, identity: host + "_" + id, memberName: "quartet-" + a.Name + "-member-" + id,
	}, nil
}

func (r *replica) slotName(slot int) string {
	return fmt.Sprintf("quartet-%s-slot-%d", r.component, slot)
}

func (r *replica) labels(role string) map[string]string {
	return map[string]string{componentLabel: r.component, roleLabel: role}
}

// NeedLeaderElection is false, which makes the manager stop the replica before the workers that it drains.
func (r *replica) NeedLeaderElection() bool { return false }

// Start takes part in the election until ctx ends, and then hands everything over.
func (r *replica) Start(ctx context.Context) error {
	// The others give slots up to a new member at once, so it joins only when it can work.
	select {
	case <-r.synced:
	case <-ctx.Done():
		return nil
	}
	var running sync.WaitGroup
	defer running.Wait()
	joined := make(chan struct{}, 1)
	running.Go(func() { r.attend(ctx, joined) })

	for pause := r.lookEvery(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-joined:
		case <-time.After(pause):
		}
		pause = r.lookEvery()
		if err := r.look(ctx); err != nil {
			r.complain(ctx, err, "Cannot list the Leases")
			continue
		}
		if waiting := r.rebalance(ctx, &running); waiting {
			pause /= 4
		}
		r.sweep(ctx)
	}
}

func (r *replica) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.renewWithin())
	defer cancel()
	sent := time.Now()
	list, err := r.client.Leases(r.namespace).List(ctx, metav1.ListOptions{LabelSelector: componentLabel + "=" + r.component})
	if err == nil {
		r.roster = r.roster.next(list.Items, sent, time.Now())
	}
	return err
}

// rebalance starts and ends terms to match the roster, and reports whether a slot is yet to be given up to us.
func (r *replica) rebalance(ctx context.Context, running *sync.WaitGroup) (waiting bool) {
	share := r.roster.share(r.identity)
	membersMetric.Set(float64(len(r.roster.members(false))))
	assignedMetric.Set(float64(len(share)))
	for slot, t := range r.terms {
		switch ours := slices.Contains(share, slot); {
		case t != nil && !t.over():
			if !ours {
				t.resign()
			}
		case ours && r.roster.claimable(r.slotName(slot), r.identity):
			t = r.newTerm(ctx, slot)
			r.terms[slot] = t
			running.Go(t.run)
		case ours:
			waiting = true
		}
	}
	return waiting
}

// sweep deletes the Leases of dead members. One that was only cut off makes its own again.
func (r *replica) sweep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, dead := range r.roster.members(true) {
		unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &dead.ResourceVersion}}
		switch err := r.client.Leases(r.namespace).Delete(ctx, dead.Name, unchanged); {
		case err == nil:
			r.log.Info("Removed a member that stopped renewing", "member", dead.holder())
		case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
			r.complain(ctx, err, "Cannot delete an expired member's Lease")
		}
	}
}

// attend keeps the member Lease until ctx ends, and then deletes it. It signals each time it joins.
func (r *replica) attend(ctx context.Context, joined chan<- struct{}) {
	var lease *coordinationv1.Lease
	for ctx.Err() == nil {
		absent := lease == nil
		var err error
		if lease, err = r.renew(ctx, lease); err != nil {
			r.complain(ctx, err, "Cannot renew the member Lease")
		} else if absent {
			select {
			case joined <- struct{}{}:
			default:
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(r.renewEvery()):
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	if err := r.client.Leases(r.namespace).Delete(ctx, r.memberName, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		r.log.Error(err, "Cannot delete the member Lease; it will expire")
	}
}

// renew takes what it last returned, which is nil at first and after an error.
func (r *replica) renew(ctx context.Context, last *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	// A create that shutdown cut short could land after the delete, and hold up the next replica.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	leases := r.client.Leases(r.namespace)
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: r.memberName, Labels: r.labels(roleMember)},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &r.identity, LeaseDurationSeconds: new(int32(r.lease.Seconds())), RenewTime: new(metav1.NowMicro()),
		},
	}
	var err error
	if last == nil {
		if last, err = leases.Get(ctx, r.memberName, metav1.GetOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	if err == nil {
		// The server makes a Lease anew if it has been swept.
		lease.ResourceVersion = last.ResourceVersion
		lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	} else {
		lease, err = leases.Create(ctx, lease, metav1.CreateOptions{})
	}
	if err != nil {
		return nil, err
	}
	return lease, nil
}

func (r *replica) complain(ctx context.Context, err error, message string) {
	if ctx.Err() == nil {
		r.log.Error(err, message)
	}
}
