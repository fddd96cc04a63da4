package images

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/quartet-serving/quartet/test/toolchain"
)

// GoBuild builds a static program without debug symbols into the cache, and returns its path. args
// are those of go build, which runs in the checkout.
func GoBuild(ctx context.Context, program string, args ...string) (string, error) {
	output := filepath.Join(toolchain.CacheDir(), "bin", program)
	if err := os.MkdirAll(filepath.Dir(output), 0o755); err != nil {
		return "", fmt.Errorf("creating the folder of %s: %w", output, err)
	}
	// Another run may be starting the program, so build beside it and rename. Beginning from a hard
	// link lets go skip the linker when nothing has changed.
	staged := output + "." + rand.Text()
	_ = os.Link(output, staged)
	defer os.Remove(staged)

	// Stamping the commit would relink every program after every commit.
	flags := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", staged}
	cmd := exec.CommandContext(ctx, "go", append(flags, args...)...)
	cmd.Dir, cmd.Env = toolchain.RepoRoot(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", program, err, out)
	}
	return output, os.Rename(staged, output)
}

// GoBuildDependency builds another module's program with the checkout's versions of their common
// dependencies, which are compiled already. It works on a copy of go.mod, to which it adds requires,
// each "path@version".
func GoBuildDependency(ctx context.Context, program, pkg string, requires ...string) (string, error) {
	dir, err := os.MkdirTemp("", "quartet-module-")
	if err != nil {
		return "", fmt.Errorf("building %s: %w", program, err)
	}
	defer os.RemoveAll(dir)
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(toolchain.RepoRoot(), name))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), content, 0o644)
		}
		if err != nil {
			return "", fmt.Errorf("copying %s: %w", name, err)
		}
	}
	modFile := filepath.Join(dir, "go.mod")
	for _, module := range requires {
		if out, err := exec.CommandContext(ctx, "go", "mod", "edit", "-require="+module, modFile).CombinedOutput(); err != nil {
			return "", fmt.Errorf("requiring %s: %w\n%s", module, err, out)
		}
	}
	return GoBuild(ctx, program, "-mod=mod", "-modfile="+modFile, pkg)
}
