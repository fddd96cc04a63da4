package toolchain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	kubernetesVersion = "1.34.3"
	etcdSpec          = "etcd=3.4.16"
	helmVersion       = "4.2.0"
	helmSpec          = "kubernetes-helm=" + helmVersion

	// These two are built from source, on machines that have no conda.
	setupEnvtestPackage = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"
	helmPackage         = "helm.sh/helm/v4/cmd/helm@v" + helmVersion
)

// tools gives the conda-forge packages of each program that Tool can provide.
var tools = map[string][]string{
	"actionlint":    {"actionlint=1.7.12"},
	"golangci-lint": {"golangci-lint=2.12.2"},
	"helm":          {helmSpec},
	"mypy":          pythonLinters,
	"ruff":          pythonLinters,
}

var pythonLinters = []string{"mypy=2.3.0", "ruff=0.16.9"}

// Kubernetes returns a prefix whose bin/ holds etcd, helm, kubectl, kubelet, kube-proxy and the
// control plane's programs.
func Kubernetes(ctx context.Context) (prefix string, err error) {
	return Conda(ctx, "kubernetes",
		"kubernetes-server="+kubernetesVersion, "kubernetes-client="+kubernetesVersion, etcdSpec, helmSpec)
}

// APIServerDir returns a folder that holds etcd, kube-apiserver and kubectl. It is
// KUBEBUILDER_ASSETS, else it comes from conda-forge, else from setup-envtest.
func APIServerDir(ctx context.Context) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		for _, program := range []string{"etcd", "kube-apiserver"} {
			if !exists(filepath.Join(dir, program)) {
				return "", fmt.Errorf("KUBEBUILDER_ASSETS is %s, which holds no %s; correct or unset it", dir, program)
			}
		}
		return dir, nil
	}
	prefix, condaErr := Kubernetes(ctx)
	if condaErr == nil {
		return filepath.Join(prefix, "bin"), nil
	}
	dir, err := setupEnvtest(ctx)
	if err != nil {
		return "", fmt.Errorf("finding etcd and kube-apiserver (or set KUBEBUILDER_ASSETS to their folder): %w",
			errors.Join(condaErr, err))
	}
	return dir, nil
}

func setupEnvtest(ctx context.Context) (string, error) {
	program, err := goInstall(ctx, "setup-envtest", setupEnvtestPackage)
	if err != nil {
		return "", err
	}
	store := filepath.Join(CacheDir(), "envtest")
	unlock, err := lock(ctx, store+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	// Not every patch release is published there.
	anyPatch := kubernetesVersion[:strings.LastIndex(kubernetesVersion, ".")] + ".x"
	return output(exec.CommandContext(ctx, program, "use", anyPatch, "--bin-dir", store, "--print", "path"))
}

// Tool returns the path of a pinned program: actionlint, golangci-lint, helm, mypy or ruff.
func Tool(ctx context.Context, name string) (string, error) {
	specs, ok := tools[name]
	if !ok {
		return "", fmt.Errorf("unknown tool %q; choose from %s", name, strings.Join(slices.Sorted(maps.Keys(tools)), ", "))
	}
	firstPackage, _, _ := strings.Cut(specs[0], "=")
	prefix, err := Conda(ctx, firstPackage, specs...)
	if name == "helm" && errors.Is(err, ErrNoConda) {
		// The tests need helm, and must run with nothing but Go.
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
		return goInstall(ctx, name, helmPackage)
	}
	if err != nil {
		return "", err
	}
	return filepath.Join(prefix, "bin", name), nil
}
