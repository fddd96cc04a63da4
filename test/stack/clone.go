package stack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Clone fills an empty folder by `git clone` of a checkout's URL. It then lays the uncommitted work
// over it, lest a test pass on older code than the developer's, and returns the files that this
// changed. Ignored files stay behind. env is added to git's environment.
func Clone(ctx context.Context, checkout, dir string, env ...string) (uncommitted []string, err error) {
	start := []string{"clone", "--depth=1", "file://" + checkout, "."}
	if _, err := os.Stat(filepath.Join(checkout, ".git")); err != nil {
		// In an unpacked archive of the source, everything is uncommitted.
		start = []string{"init"}
	}
	var out []byte
	for _, args := range [][]string{
		start,
		// This reads the checkout's files into the clone's index, and writes nothing to the checkout.
		{"-C", checkout, "--git-dir=" + filepath.Join(dir, ".git"), "--work-tree=.", "add", "--all"},
		{"checkout-index", "--all", "--force"},
		{"clean", "--force", "-d"},
		{"diff", "--cached", "--name-only", "--no-renames", "-z"},
	} {
		var stderr strings.Builder
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
		if out, err = cmd.Output(); err != nil {
			return nil, fmt.Errorf("running git %s: %w\n%s", strings.Join(args, " "), err, &stderr)
		}
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 }), nil
}
