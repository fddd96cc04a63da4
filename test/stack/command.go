package stack

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// Main runs a command's work under a context that Ctrl-C cancels, and exits with its outcome.
func Main(run func(context.Context, *Progress) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A second Ctrl-C ends this process at once. The cluster's supervisor still clears up.
	context.AfterFunc(ctx, stop)

	progress := NewProgress(os.Stdout)
	err := run(ctx, progress)
	switch {
	case err == nil:
		progress.Stage("Done in %s", progress.Elapsed())
	case ctx.Err() != nil:
		progress.Stage("Interrupted")
		os.Exit(130)
	default:
		fmt.Fprintf(os.Stderr, "\nError: %v\n", err)
		os.Exit(1)
	}
}
