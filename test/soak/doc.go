// Package soak keeps a fleet of services under random edits and faults, on a real API server and
// controller-manager, and checks Quartet's promises. `make soak` runs it.
//
// A run has two acts of several rounds. In the first, processes are killed and the API server is
// restarted. In the second they only meet errors, so that each lives long enough to show a leak.
// After every round the faults end and the fleet must converge, since a later edit or restart would
// mend a service that a controller had forgotten. Package audit has the rules.
//
// The seed fixes every edit and fault, and their order. It cannot fix how the processes interleave.
package soak
