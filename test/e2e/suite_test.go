//go:build e2e

// Package e2e tests the controllers on the local cluster, with real pods and a real gateway. Run it
// with `make e2e`. Each spec is labelled with the component that it tests; package needs says what
// those specs need, and package harness holds their helpers.
package e2e

import (
	"testing"

	"github.com/quartet-serving/quartet/test/e2e/harness"
)

func TestEndToEnd(t *testing.T) { harness.Main(t) }
