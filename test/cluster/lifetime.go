package cluster

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/quartet-serving/quartet/test/cluster/internal/layout"
	"github.com/quartet-serving/quartet/test/toolchain"
)

// Keep lets the cluster outlive this process. Its "down" script then stops it.
func (c *Cluster) Keep() error {
	if err := os.WriteFile(c.path(layout.KeepFile), nil, 0o644); err != nil {
		return fmt.Errorf("keeping the cluster: %w", err)
	}
	return nil
}

// Stop kills the cluster and returns when nothing is left of it. Unless it is kept, a cluster also
// goes when the process that started it ends, by whatever means.
func (c *Cluster) Stop() error {
	lock, err := os.Open(c.path(layout.LockFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("stopping the cluster: %w", err)
	}
	defer lock.Close()

	if c.lifeline != nil {
		_ = c.lifeline.Close()
	}
	if pid, err := c.pid(layout.SupervisorFile); err == nil && c.supervised() {
		_ = syscall.Kill(pid, syscall.SIGTERM)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_SH); err != nil {
		return fmt.Errorf("waiting for the cluster to stop: %w", err)
	}
	// The supervisor has done this, unless it was killed or failed, and then this says why.
	return layout.Remove(c.Dir)
}

// create makes a state folder, after clearing away those whose supervisor was killed outright.
func create() (*Cluster, error) {
	parent := filepath.Join(toolchain.CacheDir(), "clusters")
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return nil, fmt.Errorf("creating the folder for clusters: %w", err)
	}
	others, _ := os.ReadDir(parent)
	for _, entry := range others {
		if other := (&Cluster{Dir: filepath.Join(parent, entry.Name())}); other.has(layout.SupervisorFile) && !other.supervised() {
			_ = layout.Remove(other.Dir)
		}
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, fmt.Errorf("creating the cluster's folder: %w", err)
	}
	return &Cluster{Dir: dir}, nil
}

// supervise starts the process that owns the cluster, and returns the stream that takes daemons.
func (c *Cluster) supervise(programs Programs, noCgroups bool) (io.WriteCloser, error) {
	lock, lockErr := os.Create(c.path(layout.LockFile))
	dirErr := os.Mkdir(c.path(layout.LogDir), 0o755)
	log, logErr := os.Create(c.path(layout.LogDir, "supervisor.log"))
	daemonsOut, daemons, daemonsErr := os.Pipe()
	lifelineOut, lifeline, lifelineErr := os.Pipe()
	defer func() {
		for _, inherited := range []*os.File{lock, log, daemonsOut, lifelineOut} {
			_ = inherited.Close()
		}
	}()
	c.lifeline = lifeline
	if err := errors.Join(lockErr, dirErr, logErr, daemonsErr, lifelineErr); err != nil {
		return nil, fmt.Errorf("preparing the supervisor: %w", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return nil, fmt.Errorf("locking the cluster's folder: %w", err)
	}

	// A kept cluster must not hold on to what this process inherited, such as a CI job's pipes or locks.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, fmt.Errorf("hiding open files from the supervisor (this needs Linux 5.12): %w", err)
	}
	mode := "cgroups"
	if noCgroups {
		mode = "no-cgroups"
	}
	cmd := exec.Command(programs.supervisor, "supervise", c.Dir, mode)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", c.environment(programs), log, log
	cmd.ExtraFiles = []*os.File{daemonsOut, lifelineOut, lock}
	// In a session of its own, it is spared the terminal's Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting the supervisor: %w", err)
	}
	go func() { _ = cmd.Wait() }()
	return daemons, nil
}

// supervised reports whether the supervisor is alive. Its lock tells, where a process id could have
// been reused.
func (c *Cluster) supervised() bool {
	lock, err := os.Open(c.path(layout.LockFile))
	if err != nil {
		return false
	}
	defer lock.Close()
	return errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func (c *Cluster) pid(file string) (int, error) {
	content, err := os.ReadFile(c.path(file))
	if err != nil {
		return 0, fmt.Errorf("finding the cluster's processes: %w", err)
	}
	return strconv.Atoi(string(content))
}
