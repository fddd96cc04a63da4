// Command tool prints the path of a pinned program, installing it first if need be.
//
//	go run ./hack/tool helm
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"github.com/quartet-serving/quartet/test/toolchain"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tool:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: tool NAME")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	path, err := toolchain.Tool(ctx, args[0])
	if err != nil {
		return err
	}
	fmt.Println(path)
	return nil
}
