// Package layout holds what package cluster and the node program must agree on: the addresses, the
// files of a cluster's state folder, and how that folder is cleared away.
package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Every cluster has a network namespace of its own, so all can use the same addresses.
const (
	NodeName     = "node"
	NodeIP       = "10.244.0.1"
	Bridge       = "cni0"
	PodRange     = "10.244.0.0/24"
	ServiceRange = "10.96.0.0/16"
)

// Files in the state folder.
const (
	// LockFile is locked for as long as the supervisor lives.
	LockFile = "lock"
	// SupervisorFile and InitFile hold process ids, as the host sees them.
	SupervisorFile = "supervisor.pid"
	InitFile       = "init.pid"
	// CgroupsFile lists the cgroups made on the host. Without it, pods get none.
	CgroupsFile = "cgroups"
	// UpFile appears when the namespaces are furnished, and FailureFile when something has died.
	UpFile      = "up"
	FailureFile = "failure"
	// KeepFile tells the supervisor to outlive the process that started it.
	KeepFile = "keep"
	// LogDir holds NAME.log for each daemon.
	LogDir = "log"
)

// Daemon asks the cluster's first process to run a program for the cluster's lifetime.
type Daemon struct {
	Name string   `json:"name"`
	Args []string `json:"args"`
}

// Remove deletes the cgroups and the state folder of a cluster whose processes have been killed.
func Remove(state string) error {
	list, err := os.ReadFile(filepath.Join(state, CgroupsFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading the cluster's cgroups: %w", err)
	}
	for line := range strings.Lines(string(list)) {
		if err := removeCgroup(strings.TrimSpace(line)); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(state); err != nil {
		return fmt.Errorf("removing the cluster's state: %w", err)
	}
	return nil
}

// removeCgroup removes a tree of cgroups, leaves first. A cgroup stays busy for a moment after its
// last process has gone.
func removeCgroup(root string) error {
	var dirs []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("listing cgroup %s: %w", root, err)
	}
	deadline := time.Now().Add(30 * time.Second)
	for _, dir := range slices.Backward(dirs) {
		err := syscall.Rmdir(dir)
		for errors.Is(err, syscall.EBUSY) && time.Now().Before(deadline) {
			time.Sleep(50 * time.Millisecond)
			err = syscall.Rmdir(dir)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("removing cgroup %s: %w", dir, err)
		}
	}
	return nil
}
