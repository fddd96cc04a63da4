package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/quartet-serving/quartet/test/cluster/internal/layout"
)

const cgroupRoot = "/sys/fs/cgroup"

// hierarchy is one line of /proc/self/cgroup.
type hierarchy struct {
	controllers string // such as "cpu,cpuacct" or "name=systemd"; empty for the unified hierarchy
	path        string
}

func (h hierarchy) mountPoint() string {
	if h.controllers == "" {
		return filepath.Join(cgroupRoot, "unified")
	}
	return filepath.Join(cgroupRoot, strings.TrimPrefix(h.controllers, "name="))
}

func (h hierarchy) dir() string { return filepath.Join(h.mountPoint(), h.path) }

// usableHierarchies returns the cgroup v1 hierarchies in which this process can make children, or
// none if memory is not among them. On cgroup v2 a cgroup that holds processes cannot hand its
// controllers to a child, and the caller's cgroup is not ours to rearrange.
func usableHierarchies() []hierarchy {
	lines, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil
	}
	var usable []hierarchy
	for line := range strings.Lines(string(lines)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		h := hierarchy{controllers: fields[1], path: fields[2]}
		if unix.Access(filepath.Join(h.dir(), "cgroup.procs"), unix.W_OK) == nil {
			usable = append(usable, h)
		}
	}
	if !slices.ContainsFunc(usable, func(h hierarchy) bool { return h.controllers == "memory" }) {
		return nil
	}
	return usable
}

// startInCgroups starts cmd in a new child of each of this process's cgroups, so that the caller's
// limits still hold. A cgroup namespace is rooted where its creator stands, so this process steps
// in, forks, and steps out again.
func startInCgroups(cmd *exec.Cmd, state string, hierarchies []hierarchy) (err error) {
	name := "quartet-" + filepath.Base(state)
	var list strings.Builder
	for _, h := range hierarchies {
		fmt.Fprintln(&list, filepath.Join(h.dir(), name))
	}
	if err := os.WriteFile(filepath.Join(state, layout.CgroupsFile), []byte(list.String()), 0o644); err != nil {
		return fmt.Errorf("recording the cgroups: %w", err)
	}

	defer func() {
		for _, h := range hierarchies {
			err = errors.Join(err, joinCgroup(h.dir()))
		}
	}()
	for _, h := range hierarchies {
		if err := makeCgroup(h, name); err != nil {
			return err
		}
		if err := joinCgroup(filepath.Join(h.dir(), name)); err != nil {
			return err
		}
	}
	return cmd.Start()
}

func makeCgroup(parent hierarchy, name string) error {
	child := filepath.Join(parent.dir(), name)
	if err := os.Mkdir(child, 0o755); err != nil {
		return fmt.Errorf("creating a cgroup: %w", err)
	}
	if parent.controllers != "cpuset" {
		return nil
	}
	// A new cpuset is empty, and admits no process.
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(parent.dir(), file))
		if err == nil {
			err = os.WriteFile(filepath.Join(child, file), value, 0o644)
		}
		if err != nil {
			return fmt.Errorf("inheriting %s: %w", file, err)
		}
	}
	return nil
}

func joinCgroup(dir string) error {
	if err := os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte("0"), 0o644); err != nil {
		return fmt.Errorf("joining a cgroup: %w", err)
	}
	return nil
}

// mountCgroups mounts each hierarchy afresh, which roots it at the cluster's own cgroup.
func mountCgroups() error {
	hierarchies := usableHierarchies()
	if err := mount("sysfs", "/sys", "sysfs", unix.MS_RDONLY, ""); err != nil {
		return err
	}
	if err := mount("tmpfs", cgroupRoot, "tmpfs", 0, ""); err != nil {
		return err
	}
	for _, h := range hierarchies {
		kind, options := "cgroup", h.controllers
		if options == "" {
			kind = "cgroup2"
		} else if strings.HasPrefix(options, "name=") {
			options = "none," + options
		}
		if err := os.Mkdir(h.mountPoint(), 0o755); err != nil {
			return fmt.Errorf("creating a mount point: %w", err)
		}
		if err := mount(kind, h.mountPoint(), kind, 0, options); err != nil {
			return err
		}
	}
	return nil
}
