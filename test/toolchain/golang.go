package toolchain

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ModuleDir returns the read-only folder of a Go module, downloading it if need be. The module is
// "path@version", or "path" for the version in go.mod.
func ModuleDir(ctx context.Context, module string) (string, error) {
	cmd := goCommand(ctx, "mod", "download", "-json", module)
	if strings.Contains(module, "@") {
		// Outside the checkout, the download cannot add to go.sum.
		cmd.Dir = os.TempDir()
	}
	out, err := output(cmd)
	if err != nil {
		return "", fmt.Errorf("downloading module %s: %w", module, err)
	}
	var downloaded struct{ Dir string }
	if err := json.Unmarshal([]byte(out), &downloaded); err != nil {
		return "", fmt.Errorf("reading the location of module %s: %w", module, err)
	}
	return downloaded.Dir, nil
}

// Binary builds ./cmd/<component> into bin/ and returns its path. It builds once for a process and
// that process's later children, which learn of it from the environment.
func Binary(ctx context.Context, component string) (path string, err error) {
	path = filepath.Join(RepoRoot(), "bin", component)
	built := "QUARTET_BUILT_" + strings.ToUpper(strings.ReplaceAll(component, "-", "_"))
	if os.Getenv(built) == path {
		return path, nil
	}
	staged := filepath.Join(filepath.Dir(path), "."+component)
	unlock, err := lock(ctx, staged+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if os.Getenv(built) == path {
		return path, nil
	}

	// Another suite may be starting the binary, so build beside it and rename. Beginning from a
	// hard link lets go see that the binary is current, and skip the linker.
	_ = os.Remove(staged)
	_ = os.Link(path, staged)
	defer func() { _ = os.Remove(staged) }()
	if _, err := output(goCommand(ctx, "build", "-buildvcs=false", "-o", staged, "./cmd/"+component)); err != nil {
		return "", fmt.Errorf("building %s: %w", component, err)
	}
	if err := os.Rename(staged, path); err != nil {
		return "", fmt.Errorf("installing %s: %w", component, err)
	}
	return path, os.Setenv(built, path)
}

// goInstall builds the program of a "package@version" into the cache and returns its path.
func goInstall(ctx context.Context, program, pkg string) (string, error) {
	_, version, _ := strings.Cut(pkg, "@")
	dir := filepath.Join(CacheDir(), "go", program+"-"+version)
	unlock, err := lock(ctx, dir+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()

	path := filepath.Join(dir, program)
	if exists(path) {
		return path, nil
	}
	fmt.Fprintf(os.Stderr, "Building %s into %s\n", pkg, dir)
	cmd := goCommand(ctx, "install", pkg)
	cmd.Env = append(cmd.Env, "GOBIN="+dir)
	if _, err := output(cmd); err != nil {
		return "", fmt.Errorf("installing %s: %w", program, err)
	}
	return path, nil
}

func goCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = RepoRoot()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return cmd
}
