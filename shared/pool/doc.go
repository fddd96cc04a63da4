// Package pool is what router-controller and pool-migrator must agree on about InferencePools: what
// the two versions hold, what a gateway said of them, and which one a route names.
//
// router-controller owns the v1 pool and the route. pool-migrator owns the v1alpha2 pool, called the
// mirror. Either may be down, or behind, at any time. Two rules hold all the same.
//
// A service that reached v1 never returns. A route can be deleted before the migrator has seen it,
// so the migrator's PoolMigrated cannot be the only memory. The router records the move in the
// service's status before it makes it, and no writer removes that record.
//
// No route names a retired mirror. A route comes to name the mirror of a migrated service only while
// PoolMirrored is True. The migrator withdraws that first, lets passes in flight end, and deletes the
// mirror only if the API server then lists no route that names it.
//
// # In router-controller
//
// Add AddToScheme to the component's Types, V1Pools to its kinds of children, and call WatchMirrors.
// The mirror has the router's labels but is not its child. Wake on Reads of a service's status, and
// of its group's members. Then, in each pass over a service with a managed scheduler and route:
//
//	facts, err := pool.Observe(ctx, reader, cfg, service, liveRoute, liveV1Pool)
//	decision := pool.Decide(facts, now)
//	// Render V1(service) if facts.Served.V1. Unless decision.Wait, render the route: default pool
//	// backends in decision.Group, those of other members in MemberGroup, and decision.Annotations().
//	// Requeue after decision.RecheckAfter.
//
// And in every pass before any child is written or deleted, on stop too (with a zero Decision):
//
//	if pool.MustRecord(stored, liveRoute, decision) {
//		err := statusWriter.RecordPoolV1(ctx, stored) // End the pass if this fails.
//	}
//
// Judge readiness by facts.Parents(decision.Group), and explain a failure with ReadVerdict.
package pool
