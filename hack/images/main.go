// Images builds each controller's image into dist/images/<component>.tar, without Docker. It is
// `make images`. The images have the names that the chart uses by default.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/quartet-serving/quartet/test/images"
	"github.com/quartet-serving/quartet/test/toolchain"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	components, err := images.Components()
	if err != nil {
		return err
	}
	for _, component := range components {
		image, err := images.Component(component)(ctx)
		if err != nil {
			return err
		}
		file := filepath.Join("dist", "images", component+".tar")
		size, err := save(image, filepath.Join(toolchain.RepoRoot(), file))
		if err != nil {
			return fmt.Errorf("writing %s: %w", file, err)
		}
		fmt.Printf("%-46s %-38s %3.0f MB\n", image.Name, file, float64(size)/1e6)
	}
	return nil
}

func save(image images.Image, path string) (size int64, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return 0, err
	}
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(image.WriteOCIArchive(file), file.Close()); err != nil {
		return 0, errors.Join(err, os.Remove(path))
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
