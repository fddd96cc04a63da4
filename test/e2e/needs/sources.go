package needs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/quartet-serving/quartet/test/stack"
	"github.com/quartet-serving/quartet/test/toolchain"
)

// ModuleFile yields the content of a file, such as a CRD, in a Go module: "path" or "path@version".
func ModuleFile(module, file string) stack.Source {
	return func(ctx context.Context) (string, error) {
		dir, err := toolchain.ModuleDir(ctx, module)
		if err != nil {
			return "", err
		}
		return readFile(filepath.Join(dir, file))
	}
}

func readFile(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("reading a manifest: %w", err)
	}
	return string(content), nil
}
