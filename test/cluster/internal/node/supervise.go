package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/quartet-serving/quartet/test/cluster/internal/layout"
)

// supervise runs the cluster until it is signalled or its starter ends, however that happens, and
// then removes every trace of it. After a failure it waits likewise, so that the logs can be read.
func supervise(state string, wantCgroups bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	ctx, release := context.WithCancel(ctx)
	defer release()
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		if _, err := os.Stat(filepath.Join(state, layout.KeepFile)); err != nil {
			release()
		}
	}()

	recordFailure(state, runNamespaces(ctx, state, wantCgroups))
	<-ctx.Done()
	return layout.Remove(state)
}

// runNamespaces returns why init ended. Killing init kills every daemon and pod, and the mounts,
// links and packet rules go with the namespaces.
func runNamespaces(ctx context.Context, state string, wantCgroups bool) error {
	// The lifeline and the lock after it must not leak into the cluster.
	syscall.CloseOnExec(lifelineFD)
	syscall.CloseOnExec(lifelineFD + 1)
	if err := writePID(state, layout.SupervisorFile, os.Getpid()); err != nil {
		return err
	}

	cmd := exec.CommandContext(ctx, "/proc/self/exe", "init", state)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.ExtraFiles = []*os.File{os.NewFile(daemonsFD, "daemons")}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID |
			syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		Pdeathsig: syscall.SIGKILL,
	}

	var err error
	if hierarchies := usableHierarchies(); wantCgroups && len(hierarchies) > 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWCGROUP
		err = startInCgroups(cmd, state, hierarchies)
	} else {
		// The kubelet and runc only do without cgroups inside a user namespace.
		ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: 0, Size: 1 << 16}}
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings, cmd.SysProcAttr.GidMappings = ids, ids
		cmd.SysProcAttr.GidMappingsEnableSetgroups = true
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("creating the cluster's namespaces: %w", err)
	}
	if err := writePID(state, layout.InitFile, cmd.Process.Pid); err != nil {
		return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return errors.Join(errors.New("the cluster's first process ended"), cmd.Wait())
}

func writePID(state, name string, pid int) error {
	path := filepath.Join(state, name)
	if err := os.WriteFile(path+".new", []byte(strconv.Itoa(pid)), 0o644); err != nil {
		return fmt.Errorf("recording a process id: %w", err)
	}
	return os.Rename(path+".new", path)
}
