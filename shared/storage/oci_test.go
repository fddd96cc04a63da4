package storage_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quartet-serving/quartet/shared/storage"
)

func TestModelcarAndServerShareAUser(t *testing.T) {
	for name, tc := range map[string]struct {
		pod  string
		want int64
	}{
		"the configured one": {"", 1010},
		"the pod's":          {"securityContext: {runAsUser: 7}", 7},
		"the server's":       {"containers: [{name: main, securityContext: {runAsUser: 5}}, {name: second, securityContext: {runAsUser: 6}}]", 5},
	} {
		t.Run(name, func(t *testing.T) {
			pod := podOf(t, tc.pod)
			attach(t, pod, request(storage.LLM, "oci://r/m:1"))
			for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
				if got := *c.SecurityContext.RunAsUser; got != tc.want {
					t.Errorf("%s runs as %d", c.Name, got)
				}
				// No image knows the configured user, so each gives it the same group.
				if got := c.SecurityContext.RunAsGroup; (got != nil) != (tc.pod != "") {
					t.Errorf("%s has the group %v", c.Name, got)
				}
			}
			if !*pod.ShareProcessNamespace || !slices.Equal(envLines(pod.Containers[0].Env), []string{"MODEL_INIT_MODE=async"}) {
				t.Errorf("the server cannot follow the link: %v", pod)
			}
		})
	}
}

func TestModelcarLeavesItsUserToThePlatform(t *testing.T) {
	pod, req := podOf(t, "containers: [{name: main, securityContext: {runAsNonRoot: true}}]"), request(storage.LLM, "oci://r/m:1")
	req.Config.Security.PlatformAssignsUserIDs = true
	attach(t, pod, req)
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if got := c.SecurityContext; got.RunAsUser != nil || got.RunAsNonRoot == nil || !*got.RunAsNonRoot {
			t.Errorf("%s: %v", c.Name, got)
		}
	}
}

func TestModelcarLinksAnyPathToItsOwnRoot(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("/bin/true", filepath.Join(dir, "sleep")); err != nil {
		t.Fatal(err)
	}
	link := filepath.Join(dir, `it's a "$(echo model)"; $$`)
	pod, req := podOf(t, ""), request(storage.Classic, "oci://r/m:1")
	req.Sources[0].Path = link
	attach(t, pod, req)

	args := pod.Containers[1].Args
	asTheKubeletPassesIt := strings.ReplaceAll(args[2], "$$", "$")
	cmd := exec.CommandContext(t.Context(), args[0], args[1], asTheKubeletPassesIt)
	cmd.Env = []string{"PATH=" + dir + ":" + os.Getenv("PATH")}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if got, err := os.Readlink(link); err != nil || got != fmt.Sprintf("/proc/%d/root/models", cmd.Process.Pid) {
		t.Errorf("the link leads to %q, %v", got, err)
	}
}

func TestImageVolumeWarning(t *testing.T) {
	for version, want := range map[string]string{
		"v1.30.9":       storage.ImageVolumeUnsupported,
		"v1.31.0":       storage.ImageVolumeSubPathUnsupported,
		"v1.32.4+k3s1":  storage.ImageVolumeSubPathUnsupported,
		"v1.33.0-eks-1": storage.ImageVolumeAlpha,
		"v1.34.2":       storage.ImageVolumeAlpha,
		"v1.35.0-gke.1": "",
		"":              "",
	} {
		if got, _ := storage.ImageVolumeWarning(settings(`{"ociModelMode": "native"}`), version); got != want {
			t.Errorf("%q: got %q, want %q", version, got, want)
		}
		if got, _ := storage.ImageVolumeWarning(settings(""), version); got != "" {
			t.Errorf("%q with modelcars: got %q", version, got)
		}
	}
}

func TestAModelcarOfTheUsersKeepsItsGroup(t *testing.T) {
	pod := podOf(t, "containers: [{name: main, securityContext: {runAsUser: 5}}, {name: modelcar, securityContext: {runAsUser: 5, runAsGroup: 5}}]")
	attach(t, pod, request(storage.LLM, "oci://r/m:1"))
	if got := pod.Containers[0].SecurityContext.RunAsGroup; got != nil {
		t.Errorf("the server has the group %d", *got)
	}
}
