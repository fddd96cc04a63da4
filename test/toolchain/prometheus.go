package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ErrNoPrometheus means that Prometheus is not installed, and that this is not a system with apt.
var ErrNoPrometheus = errors.New("prometheus and promtool are not on PATH; install them (https://prometheus.io/download/) and try again")

// Prometheus returns a folder that holds prometheus and promtool: the one on PATH, or else Debian's
// package unpacked into the cache, which needs no root. conda-forge's package has no promtool.
func Prometheus(ctx context.Context) (dir string, err error) {
	if path, err := exec.LookPath("promtool"); err == nil && exists(filepath.Join(filepath.Dir(path), "prometheus")) {
		return filepath.Dir(path), nil
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return "", ErrNoPrometheus
	}
	root := filepath.Join(CacheDir(), "prometheus")
	dir = filepath.Join(root, "usr", "bin")
	unlock, err := lock(ctx, root+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists(dir) {
		return dir, nil
	}

	staged, err := os.MkdirTemp(CacheDir(), "prometheus-")
	if err != nil {
		return "", fmt.Errorf("making a folder for Prometheus: %w", err)
	}
	defer os.RemoveAll(staged)
	fmt.Fprintf(os.Stderr, "Unpacking Debian's prometheus into %s\n", root)
	// Newer releases give promtool a package of its own.
	for _, program := range []string{"prometheus", "promtool"} {
		if exists(filepath.Join(staged, "root", "usr", "bin", program)) {
			continue
		}
		cmd := exec.CommandContext(ctx, "sh", "-c", `apt-get download "$1" && dpkg-deb --extract "$1"_*.deb root`, "sh", program)
		cmd.Dir = staged
		if _, err := output(cmd); err != nil {
			return "", fmt.Errorf("fetching %s (run apt-get update, or put prometheus and promtool on PATH): %w", program, err)
		}
	}
	if err := os.Rename(filepath.Join(staged, "root"), root); err != nil {
		return "", fmt.Errorf("installing Prometheus: %w", err)
	}
	return dir, nil
}
