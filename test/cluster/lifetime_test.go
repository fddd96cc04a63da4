//go:build e2e

package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/test/cluster/internal/layout"
	"github.com/quartet-serving/quartet/test/images"
)

// ownerVariable makes the test binary play the process that owns a cluster, as the demo does.
const ownerVariable = "QUARTET_TEST_CLUSTER_OWNER"

func TestMain(m *testing.M) {
	mode := os.Getenv(ownerVariable)
	if mode == "" {
		os.Exit(m.Run())
	}
	if err := ownCluster(mode == "no-cgroups"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// ownCluster prints the folder of a cluster with a running pod, and stops the cluster on Ctrl-C.
func ownCluster(noCgroups bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	programs, err := FetchPrograms(ctx)
	if err != nil {
		return err
	}
	c, err := Start(ctx, programs, Options{NoCgroups: noCgroups})
	if err != nil {
		return err
	}
	_, runErr := c.Run(ctx, nil, "kubectl", "run", "idle", "--image="+images.PauseName)
	_, waitErr := c.Run(ctx, nil, "kubectl", "wait", "--for=condition=Ready", "--timeout=3m", "pod/idle")
	if err := errors.Join(runErr, waitErr); err != nil {
		return err
	}
	fmt.Println(c.Dir)
	<-ctx.Done()
	return c.Stop()
}

// The cases run at once, which also shows that clusters do not disturb each other.
func TestAClusterLeavesNothingBehind(t *testing.T) {
	for name, test := range map[string]struct {
		mode   string
		signal syscall.Signal
	}{
		"after Ctrl-C": {"cgroups", syscall.SIGINT},
		"after its owner is killed outright, with no cgroups": {"no-cgroups", syscall.SIGKILL},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			before := hostState(g)

			owner := exec.CommandContext(t.Context(), os.Args[0])
			owner.Env, owner.Stderr = append(os.Environ(), ownerVariable+"="+test.mode), os.Stderr
			owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
			stdout, err := owner.StdoutPipe()
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(owner.Start()).To(Succeed())
			dir, err := bufio.NewReader(stdout).ReadString('\n')
			g.Expect(err).NotTo(HaveOccurred(), "the cluster did not start")
			c, err := Attach(strings.TrimSpace(dir))
			g.Expect(err).NotTo(HaveOccurred())

			g.Expect(hostState(g)).To(Equal(before), "a running cluster changed the host")
			remnants := remnantsOf(g, c)
			g.Expect(len(remnants())).To(BeNumerically(">", 10), "the cluster's processes were not found")
			if test.mode == "no-cgroups" {
				g.Expect(c.PodsHaveCgroups()).To(BeFalse())
			}

			// A terminal signals the whole process group.
			g.Expect(syscall.Kill(-owner.Process.Pid, test.signal)).To(Succeed())
			if err := owner.Wait(); test.signal == syscall.SIGINT {
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(remnants()).To(BeEmpty(), "Stop returned early")
			}
			g.Eventually(remnants, time.Minute, 100*time.Millisecond).Should(BeEmpty())
			g.Expect(hostState(g)).To(Equal(before))
		})
	}
}

// remnantsOf returns a function that lists what exists of a cluster: folder, cgroups and processes.
func remnantsOf(g Gomega, c *Cluster) func() []string {
	cgroups, _ := os.ReadFile(c.path(layout.CgroupsFile))
	paths := append(strings.Fields(string(cgroups)), c.Dir)

	// Every daemon and pod descends from init.
	initPID, err := c.pid(layout.InitFile)
	g.Expect(err).NotTo(HaveOccurred())
	children := map[string][]string{}
	statuses, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range statuses {
		status, _ := os.ReadFile(file)
		if _, rest, ok := strings.Cut(string(status), "\nPPid:"); ok {
			parent := "/proc/" + strings.Fields(rest)[0]
			children[parent] = append(children[parent], filepath.Dir(file))
		}
	}
	for queue := []string{fmt.Sprint("/proc/", initPID)}; len(queue) > 0; queue = queue[1:] {
		paths = append(paths, queue[0])
		queue = append(queue, children[queue[0]]...)
	}
	return func() (found []string) {
		for _, path := range paths {
			if _, err := os.Stat(path); err == nil {
				found = append(found, path)
			}
		}
		return found
	}
}

// hostState describes what Kubernetes would change on a host that it ran on directly.
func hostState(g Gomega) map[string]string {
	state := map[string]string{}
	for _, file := range []string{
		"/etc/hosts", "/etc/resolv.conf", "/proc/self/mounts", "/proc/net/route", "/proc/sys/kernel/hostname",
		"/proc/sys/kernel/panic", "/proc/sys/vm/overcommit_memory", "/proc/sys/net/ipv4/ip_forward",
	} {
		content, err := os.ReadFile(file)
		g.Expect(err).NotTo(HaveOccurred())
		state[file] = string(content)
	}
	for _, pattern := range []string{
		"/var/lib/kubelet", "/var/lib/cni", "/var/lib/containerd", "/var/log/pods", "/run/containerd", "/opt/containerd",
		"/usr/libexec/kubernetes", "/sys/fs/cgroup/kubepods", "/sys/fs/cgroup/*/kubepods", "/sys/fs/cgroup/*/k8s.io",
	} {
		matches, _ := filepath.Glob(pattern)
		state[pattern] = strings.Join(matches, " ")
	}
	links, err := net.Interfaces()
	g.Expect(err).NotTo(HaveOccurred())
	state["links"] = fmt.Sprint(links)
	return state
}
