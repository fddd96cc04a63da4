package needs

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/quartet-serving/quartet/test/stack"
	"github.com/quartet-serving/quartet/test/toolchain"
)

const (
	// Package is the label of the specs that install Quartet themselves, on a cluster of their own.
	Package = "package"
	// BuilderHome is the name of a path: the HOME under which `make package` needs no network.
	BuilderHome = "builder's home"
)

// SelectPackage chooses the specs of the package, and installs no component.
func SelectPackage() Selection {
	return Selection{Tested: []string{Package}, Needs: []stack.Needs{{LLM: true, Paths: map[string]stack.Source{BuilderHome: builderHome}}}}
}

func builderHome(ctx context.Context) (string, error) {
	if _, err := toolchain.Tool(ctx, "helm"); err != nil {
		return "", err
	}
	// Listing packages downloads their modules.
	list := exec.CommandContext(ctx, "go", "list", "-deps", "./hack/release", "./cmd/...")
	list.Dir = toolchain.RepoRoot()
	if out, err := list.CombinedOutput(); err != nil {
		return "", fmt.Errorf("downloading the modules of a release: %w\n%s", err, out)
	}
	return os.UserHomeDir()
}
