package toolchain

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// ErrNoConda means that packages are needed and nothing on PATH can install them.
var ErrNoConda = errors.New("none of micromamba, mamba and conda is on PATH; " +
	"install one of them (https://mamba.readthedocs.io) and try again")

// Conda installs pinned conda-forge packages, such as "etcd=3.4.16", and returns their prefix; the
// programs are in its bin/. A prefix is named for its packages, so changing a pin makes a new one.
func Conda(ctx context.Context, name string, specs ...string) (prefix string, err error) {
	digest := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(specs)), "\n")))
	root := filepath.Join(CacheDir(), "conda")
	prefix = filepath.Join(root, fmt.Sprintf("%s-%x", name, digest[:4]))

	// A prefix cannot be moved once made, so a marker written last says that it is whole.
	marker := filepath.Join(prefix, ".complete")
	if exists(marker) {
		return prefix, nil
	}
	manager, err := packageManager()
	if err != nil {
		return "", fmt.Errorf("installing %s: %w", strings.Join(specs, ", "), err)
	}

	// One lock serves all prefixes, because they share the manager's package cache.
	unlock, err := lock(ctx, filepath.Join(root, ".lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists(marker) {
		return prefix, nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return "", fmt.Errorf("removing an unfinished install: %w", err)
	}

	fmt.Fprintf(os.Stderr, "Installing %s from conda-forge into %s\n", strings.Join(specs, ", "), prefix)
	args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	cmd := exec.CommandContext(ctx, manager, append(args, specs...)...)
	cmd.Env = append(os.Environ(), "CONDA_PKGS_DIRS="+filepath.Join(root, "pkgs"))
	if _, err := output(cmd); err != nil {
		return "", errors.Join(fmt.Errorf("installing %s: %w", name, err), os.RemoveAll(prefix))
	}
	if err := os.WriteFile(marker, []byte(strings.Join(specs, "\n")+"\n"), 0o644); err != nil {
		return "", fmt.Errorf("marking %s as installed: %w", name, err)
	}
	return prefix, nil
}

func packageManager() (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", ErrNoConda
}
