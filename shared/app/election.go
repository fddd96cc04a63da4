package app

import (
	"flag"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// minLeaseDuration leaves a request time to be answered between two renewals.
const minLeaseDuration = 3 * time.Second

// Election says how a component's replicas keep out of each other's way.
type Election struct {
	// Enabled is false for a process that is sure to be alone.
	Enabled bool
	// LeaseDuration is how long a Lease outlives a holder that has stopped renewing it.
	LeaseDuration time.Duration
}

func (e *Election) bindFlags(flags *flag.FlagSet) {
	flags.BoolVar(&e.Enabled, "leader-elect", false, "Agree with other replicas on who works, through Leases in the system namespace.")
	flags.DurationVar(&e.LeaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long the other replicas wait for one that has gone silent.")
}

func (e Election) validate() error {
	if e.LeaseDuration < minLeaseDuration || e.LeaseDuration%time.Second != 0 {
		return usagef("--leader-elect-lease-duration is %s; it must be a whole number of seconds, and at least %s", e.LeaseDuration, minLeaseDuration)
	}
	return nil
}

// configure keeps client-go's usual proportions of 15, 10 and 2 seconds.
func (e Election) configure(m *manager.Options, c Component) {
	m.LeaderElection = e.Enabled && !c.OwnElection
	m.LeaseDuration, m.RenewDeadline, m.RetryPeriod = &e.LeaseDuration, new(e.LeaseDuration*10/15), new(e.LeaseDuration*2/15)
}
