//go:build compat

// Package compat compares Quartet with KServe's schemas and with recordings of
// what KServe did. They are not in the repository: COMPAT_DIR names their folder.
package compat

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"

	"github.com/quartet-serving/quartet/test/testenv"
)

var (
	// compatDir holds schemas/ and compat/. It is set before the specs are built.
	compatDir string
	// env has the chart and every optional CRD, and runs no controller until a spec starts one.
	env *testenv.Env
)

func TestCompat(t *testing.T) {
	compatDir = os.Getenv("COMPAT_DIR")
	if _, err := os.Stat(filepath.Join(compatDir, "schemas")); compatDir == "" || err != nil {
		t.Fatalf("COMPAT_DIR is %q: set it to the folder that holds KServe's schemas/ and the recordings in compat/", compatDir)
	}
	testenv.RunSpecs(t, "compatibility with KServe")
}

var _ = BeforeSuite(func() {
	env = testenv.Start(testenv.WithCRDs(testenv.OptionalCRDs...))
})
