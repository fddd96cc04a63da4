package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/quartet-serving/quartet/test/cluster/internal/layout"
)

// kubeletSysctls are machine-wide, and the kubelet insists on these values. It is shown files that
// hold them, so that it has no cause to change the host's.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// isolate covers every host path that the daemons write to, so that they can keep their defaults.
func isolate(state string) error {
	// Nothing that follows may propagate to the host.
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return err
	}
	if err := unix.Sethostname([]byte(layout.NodeName)); err != nil {
		return fmt.Errorf("setting the host name: %w", err)
	}
	for _, step := range []func(string) error{coverCgroups, coverFolders, coverSysctls} {
		if err := step(state); err != nil {
			return err
		}
	}
	// The kubelet's volume mounts must reach containers.
	return mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
}

func coverCgroups(state string) error {
	if _, err := os.Stat(filepath.Join(state, layout.CgroupsFile)); err == nil {
		return mountCgroups()
	}
	// The cluster's root is the host's root, so runc would succeed in making cgroups there.
	return makeReadOnly(cgroupRoot)
}

func coverFolders(state string) error {
	// With systemd-resolved, this is a link into the /run that is about to be covered.
	resolvConf, err := filepath.EvalSymlinks("/etc/resolv.conf")
	if err != nil {
		return fmt.Errorf("finding the resolver's configuration: %w", err)
	}
	if err := mount("tmpfs", "/run", "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	for _, dir := range []string{"/var/lib", "/var/log"} {
		private := filepath.Join(state, dir)
		if err := os.MkdirAll(private, 0o755); err != nil {
			return fmt.Errorf("creating a private %s: %w", dir, err)
		}
		if err := mount(private, dir, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	// Unpacking the images and deleting them again is most of a cluster's cost, and far less in memory.
	if err := os.Mkdir("/var/lib/containerd", 0o700); err != nil {
		return fmt.Errorf("creating containerd's folder: %w", err)
	}
	if err := mount("tmpfs", "/var/lib/containerd", "tmpfs", 0, "mode=711"); err != nil {
		return err
	}
	if strings.HasPrefix(resolvConf, "/run/") {
		if err := writeFile(resolvConf, ""); err != nil {
			return err
		}
	}
	if err := coverFile(state, resolvConf, "nameserver "+layout.NodeIP); err != nil {
		return err
	}
	return coverFile(state, "/etc/hosts", "127.0.0.1 localhost\n"+layout.NodeIP+" "+layout.NodeName)
}

func coverSysctls(state string) error {
	for _, dir := range []string{"/proc/sys/vm", "/proc/sys/kernel", "/proc/sys/fs"} {
		if err := makeReadOnly(dir); err != nil {
			return err
		}
	}
	for name, value := range kubeletSysctls {
		if err := coverFile(state, "/proc/sys/"+name, value); err != nil {
			return err
		}
	}
	return nil
}

// connect builds the pods' bridge. There is no default route and no link to the host.
func connect() error {
	ip := exec.Command("ip", "-batch", "-")
	// Without a fixed address, a bridge takes a new one as pods come and go, and their ARP caches go stale.
	ip.Stdin = strings.NewReader(fmt.Sprintf(`link set lo up
link add %[1]s address 02:00:0a:f4:00:01 type bridge
address add %[2]s/24 dev %[1]s
link set %[1]s up
route add %[3]s dev %[1]s
`, layout.Bridge, layout.NodeIP, layout.ServiceRange))
	if out, err := ip.CombinedOutput(); err != nil {
		return fmt.Errorf("creating the pod network: %w: %s", err, out)
	}
	for _, name := range []string{"ipv4/ip_forward", "bridge/bridge-nf-call-iptables"} {
		if err := os.WriteFile("/proc/sys/net/"+name, []byte("1"), 0o644); err != nil {
			return fmt.Errorf("enabling %s: %w", name, err)
		}
	}
	return nil
}

func coverFile(state, target, content string) error {
	private := filepath.Join(state, "covers", target)
	if err := writeFile(private, content+"\n"); err != nil {
		return err
	}
	return mount(private, target, "", unix.MS_BIND, "")
}

func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return fmt.Errorf("creating the folder of %s: %w", path, err)
	}
	return os.WriteFile(path, []byte(content), 0o644)
}

func makeReadOnly(dir string) error {
	if err := mount(dir, dir, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return err
	}
	attr := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	if err := unix.MountSetattr(unix.AT_FDCWD, dir, unix.AT_RECURSIVE, attr); err != nil {
		return fmt.Errorf("making %s read-only (this needs Linux 5.12): %w", dir, err)
	}
	return nil
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	return nil
}
