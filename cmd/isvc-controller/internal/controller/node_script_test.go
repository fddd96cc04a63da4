package controller

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// printingVLLM stands in for vLLM. It prints its command line, and runs until it gets a signal.
const printingVLLM = `#!/bin/sh
echo "vllm $*"
exec sleep 600 >/dev/null 2>&1
`

// group runs the rendered containers of a multi-node predictor as processes on the loopback address.
type group struct {
	t          *testing.T
	containers []corev1.Container
	env        []string
}

func newGroup(t *testing.T, nodes int) *group {
	rendered, err := renderText(t, vllm(`args: ["--chat-template=a 'b' $c"]`, fmt.Sprintf(`workerSpec: {pipelineParallelSize: %d}`, nodes), noScaler))
	must(t, err)
	g := &group{t: t}
	for _, obj := range rendered.Objects {
		if d, ok := obj.(*appsv1.Deployment); ok {
			g.containers = append(g.containers, d.Spec.Template.Spec.Containers[0])
		}
	}
	bin := t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "vllm"), []byte(printingVLLM), 0o755))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	g.env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "POD_IP=127.0.0.1", "JOIN_PORT=" + strconv.Itoa(free.Addr().(*net.TCPAddr).Port)}
	return g
}

func (g *group) head() *node   { return g.start(g.containers[0]) }
func (g *group) worker() *node { return g.start(g.containers[1], "HEAD_SVC=127.0.0.1") }

type node struct {
	t      *testing.T
	cmd    *exec.Cmd
	output *bufio.Scanner
}

func (g *group) start(c corev1.Container, env ...string) *node {
	cmd := exec.Command(c.Command[0], slices.Concat(c.Command[1:], c.Args)...)
	for _, v := range c.Env {
		cmd.Env = append(cmd.Env, v.Name+"="+v.Value)
	}
	cmd.Env = slices.Concat(cmd.Env, g.env, env)
	reader, writer, err := os.Pipe()
	must(g.t, err)
	defer writer.Close()
	must(g.t, reader.SetReadDeadline(time.Now().Add(time.Minute)))
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = writer, writer, &syscall.SysProcAttr{Setpgid: true}
	must(g.t, cmd.Start())
	g.t.Cleanup(func() {
		if cmd.ProcessState == nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			_ = cmd.Wait()
		}
		reader.Close()
	})
	return &node{g.t, cmd, bufio.NewScanner(reader)}
}

// await returns the node's next line of output that has prefix, from there on. The script and the server
// share one pipe, so one's line can begin before the other's has ended.
func (n *node) await(prefix string) string {
	n.t.Helper()
	var seen []string
	for n.output.Scan() {
		if _, rest, found := strings.Cut(n.output.Text(), prefix); found {
			return prefix + rest
		}
		seen = append(seen, n.output.Text())
	}
	n.t.Fatalf("no line has %q in %q: %v", prefix, seen, n.output.Err())
	return ""
}

func (n *node) terminate() { must(n.t, n.cmd.Process.Signal(syscall.SIGTERM)) }

func (n *node) exitCode() int {
	for n.output.Scan() {
		n.t.Log(n.output.Text())
	}
	must(n.t, n.output.Err())
	_ = n.cmd.Wait() // The exit code says more.
	return n.cmd.ProcessState.ExitCode()
}

func TestEveryNodeGetsARankOfItsOwn(t *testing.T) {
	g := newGroup(t, 3)
	early := g.worker()
	early.await("Waiting for the head")
	head := g.head()
	head.await("Waiting for workers: 1 of 2")

	// A worker that leaves before the group is complete must not keep a rank.
	early.terminate()
	head.await("Waiting for workers: 0 of 2")
	first, second := g.worker(), g.worker()

	got := []string{head.await("vllm "), first.await("vllm "), second.await("vllm ")}
	slices.Sort(got[1:])
	const shared = "vllm serve /mnt/models --port=8080 --served-model-name=m --root-path=/openai --chat-template=a 'b' $c " +
		"--distributed-executor-backend=mp --tensor-parallel-size 1 --pipeline-parallel-size 3 --nnodes 3 "
	want := []string{
		shared + "--node-rank 0 --master-addr 127.0.0.1",
		shared + "--node-rank 1 --master-addr 127.0.0.1 --headless",
		shared + "--node-rank 2 --master-addr 127.0.0.1 --headless",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAllNodesStopWhenOneDoes(t *testing.T) {
	for name, lost := range map[string]int{"the head": 0, "a worker": 1} {
		t.Run(name, func(t *testing.T) {
			g := newGroup(t, 3)
			nodes := []*node{g.head(), g.worker(), g.worker()}
			for _, n := range nodes {
				n.await("Started vLLM")
			}
			nodes[lost].terminate()
			for _, n := range slices.Delete(nodes, lost, lost+1) {
				n.await("Another node of this model has stopped")
				if code := n.exitCode(); code != 1 {
					t.Errorf("got the exit code %d, want 1", code)
				}
			}
		})
	}
}

func TestAHeadWithNoWorkersStartsAtOnceAndPassesSignalsOn(t *testing.T) {
	head := newGroup(t, 1).head()
	head.await("Started vLLM with rank 0 of 1")
	head.terminate()
	if code, want := head.exitCode(), 128+int(syscall.SIGTERM); code != want {
		t.Errorf("got the exit code %d, want the server's, %d", code, want)
	}
}
