package toolchain_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/quartet-serving/quartet/test/toolchain"
)

// fakeMamba makes the prefix, notes its call, and fails half way while the file "broken" exists.
const fakeMamba = `#!/bin/sh
echo "$*" >> "$QUARTET_CACHE/calls"
while [ "$1" != --prefix ]; do shift; done
/bin/mkdir -p "$2/bin"
if [ -e "$QUARTET_CACHE/broken" ]; then echo "no such package" >&2; exit 1; fi
`

// isolate gives the test an empty cache, and a PATH that holds only the fake.
func isolate(t *testing.T) (cache string) {
	t.Helper()
	cache, bin := t.TempDir(), t.TempDir()
	t.Setenv("QUARTET_CACHE", cache)
	t.Setenv("PATH", bin)
	if err := os.WriteFile(filepath.Join(bin, "mamba"), []byte(fakeMamba), 0o755); err != nil {
		t.Fatal(err)
	}
	return cache
}

func install(t *testing.T) string {
	t.Helper()
	prefix, err := toolchain.Conda(t.Context(), "tool", "tool=1")
	if err != nil {
		t.Error(err)
	}
	return prefix
}

func TestConcurrentCallersShareOneInstallFromCondaForge(t *testing.T) {
	cache := isolate(t)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() { install(t) })
	}
	callers.Wait()

	calls, err := os.ReadFile(filepath.Join(cache, "calls"))
	if err != nil {
		t.Fatal(err)
	}
	if strings.Count(string(calls), "\n") != 1 || !strings.HasSuffix(string(calls), "--override-channels --channel conda-forge tool=1\n") {
		t.Errorf("want one install from conda-forge alone, got:\n%s", calls)
	}
}

func TestFailedInstallLeavesNothingAndIsRetried(t *testing.T) {
	cache := isolate(t)
	broken := filepath.Join(cache, "broken")
	if err := os.WriteFile(broken, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := toolchain.Conda(t.Context(), "tool", "tool=1"); err == nil || !strings.Contains(err.Error(), "no such package") {
		t.Errorf("want the manager's complaint, got %v", err)
	}
	if left, _ := filepath.Glob(filepath.Join(cache, "conda", "tool-*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}

	if err := os.Remove(broken); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(install(t), "bin")); err != nil {
		t.Error(err)
	}
}

func TestOnlyANewPinNeedsAPackageManager(t *testing.T) {
	isolate(t)
	first := install(t)
	t.Setenv("PATH", t.TempDir())

	if again := install(t); again != first {
		t.Errorf("got prefix %s, then %s", first, again)
	}
	if _, err := toolchain.Conda(t.Context(), "tool", "tool=2"); !errors.Is(err, toolchain.ErrNoConda) {
		t.Errorf("want ErrNoConda, got %v", err)
	}
}

func TestIncompleteKubebuilderAssetsAreRefused(t *testing.T) {
	isolate(t)
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	if _, err := toolchain.APIServerDir(t.Context()); err == nil || !strings.Contains(err.Error(), "holds no etcd") {
		t.Errorf("want an error that names etcd, got %v", err)
	}
}
