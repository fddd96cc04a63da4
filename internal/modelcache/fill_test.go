package modelcache

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/shared/storage"
)

// cacheDir is the cache's directory on a claim.
type cacheDir struct {
	*testing.T
	root string
	// variable is one that the initializer has, as NAME=value.
	variable string
}

func newCacheDir(t *testing.T, files map[string]string) cacheDir {
	t.Helper()
	c := cacheDir{t, t.TempDir(), "A=b"}
	for name, content := range files {
		path := filepath.Join(c.root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// fill runs the script for the folder new, at a time when the folder kept is in use. The downloader writes
// its URI to a file, and then runs some commands.
func (c cacheDir) fill(uri, then string) error {
	c.Helper()
	program := filepath.Join(c.TempDir(), "downloader")
	if err := os.WriteFile(program, []byte("#!/bin/sh\nmkdir -p \"$2\"; printf %s \"$1\" >\"$2/weights\"\n"+then), 0o755); err != nil {
		c.Fatal(err)
	}
	name, value, _ := strings.Cut(c.variable, "=")
	credentials := func(r *storage.Request) { r.Credentials.Env = []corev1.EnvVar{{Name: name, Value: value}} }
	job := jobPod(scenario{edit: credentials}.downloads(c.T)[0], false)
	cmd := exec.Command(job.Containers[0].Command[0], "-c", fillScript, "--", program, "new", uri, "job", "kept new", "1000")
	cmd.Env = append(os.Environ(), rootVariable+"="+c.root, c.variable)
	out, err := cmd.CombinedOutput()
	c.Logf("%s", out)
	return err
}

func (c cacheDir) expect(entries, weights string) {
	c.Helper()
	found, _ := filepath.Glob(filepath.Join(c.root, "*"))
	content, _ := os.ReadFile(filepath.Join(c.root, "new/files/weights"))
	got := strings.ReplaceAll(strings.Join(found, " "), c.root+"/", "")
	if diff := cmp.Diff([]string{entries, weights}, []string{got, string(content)}); diff != "" {
		c.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAFolderIsDownloadedOnceAndItsURIStaysText(t *testing.T) {
	const uri = `s3://b/'"; $(echo a) ` + "`echo b` * $HOME"
	c := newCacheDir(t, nil)
	for _, then := range []string{"", "exit 1"} {
		if err := c.fill(uri, then); err != nil {
			t.Fatal(err)
		}
		c.expect("new", uri)
	}
}

func TestAnUnfinishedDownloadNeverBecomesTheFolder(t *testing.T) {
	for name, then := range map[string]string{
		"it fails":               "exit 1",
		"it is told to stop":     "kill $PPID",
		"it is killed":           "kill -9 $PPID",
		"another Job removes it": `rm -r "${2%/files}"; mkdir -p "$2"`,
	} {
		t.Run(name, func(t *testing.T) {
			c := newCacheDir(t, nil)
			if c.fill("first", then) == nil {
				t.Error("the Job succeeded")
			}
			if _, err := os.Stat(filepath.Join(c.root, "new")); err == nil {
				t.Error("the folder exists")
			}
			if err := c.fill("second", ""); err != nil {
				t.Fatal(err)
			}
			c.expect("new", "second")
		})
	}
}

func TestTheFirstOfTwoJobsToFinishWins(t *testing.T) {
	c := newCacheDir(t, nil)
	if err := c.fill("slow", "mkdir -p new/files; printf fast >new/files/weights; touch new/complete"); err != nil {
		t.Fatal(err)
	}
	c.expect("new", "fast")
}

func TestADownloadRemovesWhatNobodyWants(t *testing.T) {
	c := newCacheDir(t, map[string]string{
		"kept/complete": "1", "unused/complete": "999", "later/complete": "1001", "trash.old.5/files/weights": "",
		"kept.other.abc/complete": "1", "abandoned.other.abc/complete": "1", "underway.other.abc/complete": "1001",
		"new/files/left-by-the-kubelet": "",
	})
	if err := c.fill("uri", ""); err != nil {
		t.Fatal(err)
	}
	c.expect("kept later new underway.other.abc", "uri")
}

func TestTheDownloaderGetsAHostsHeaders(t *testing.T) {
	c := newCacheDir(t, nil)
	c.variable = "models.example.com-headers=secret"
	if err := c.fill("https://models.example.com/m", "grep -qz ^"+c.variable+" /proc/$$/environ"); err != nil {
		t.Error(err)
	}
}
