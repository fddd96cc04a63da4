// Package integration_test checks the CRDs and the chart on a real API server, with no controller
// running. The folders beneath it hold the controllers' suites.
package integration_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"

	"github.com/quartet-serving/quartet/test/testenv"
)

func TestIntegration(t *testing.T) { testenv.RunSpecs(t, "CRDs and chart") }

var env *testenv.Env

var _ = BeforeSuite(func() {
	env = testenv.Start()
})
