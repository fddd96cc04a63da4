// Package router tests router-controller's binary, beside workload-controller's, on a real API server.
package router

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"

	"github.com/quartet-serving/quartet/test/testenv"
)

func TestRouter(t *testing.T) { testenv.RunSpecs(t, "router-controller") }

var (
	env              *testenv.Env
	workload, router *testenv.Process
)

// The cluster serves only the v1 pool, so a route is born on it; the migration has a suite of its own.
var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.GatewayAPI, testenv.InferencePool))
	env.CreateDefaultGateway()
	workload = env.Run(testenv.WorkloadController)
	router = env.Run(testenv.RouterController)
})
