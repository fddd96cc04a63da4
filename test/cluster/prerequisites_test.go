package cluster

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func TestMissingPrerequisitesAreNamedWithTheirCure(t *testing.T) {
	const bridgeFilter = "proc/sys/net/bridge/bridge-nf-call-iptables"
	for name, test := range map[string]struct {
		uid     int
		without []string
		folder  string
		want    []string
	}{
		"nothing is missing": {},
		"an ordinary user": {
			uid:  1000,
			want: []string{`it needs root, to create namespaces: run it with sudo env "PATH=$PATH"`},
		},
		"programs, two of them from one package": {
			without: []string{"bin/containerd", "bin/ctr", "bin/ip"},
			want:    []string{"containerd, ctr, ip not found: run apt-get install containerd iproute2"},
		},
		"several things at once": {
			without: []string{"opt/conda/bin/mamba", bridgeFilter},
			want: []string{
				"none of micromamba, mamba and conda found: install one (https://mamba.readthedocs.io)",
				"the kernel does not filter bridged traffic: run modprobe br_netfilter",
			},
		},
		"a folder that the cluster would cover": {
			folder: "/var/lib/jenkins/cache",
			want:   []string{"/var/lib/jenkins/cache would be hidden by the cluster's own /var/lib: move the checkout, or set QUARTET_CACHE"},
		},
		"a folder that only begins like one": {folder: "/runner/cache"},
	} {
		t.Run(name, func(t *testing.T) {
			root := fstest.MapFS{bridgeFilter: {}, "opt/conda/bin/mamba": {}}
			for _, program := range hostPrograms {
				root["bin/"+program.name] = &fstest.MapFile{}
			}
			for _, file := range test.without {
				delete(root, file)
			}
			got := host{root: root, uid: test.uid, path: "/opt/conda/bin:/bin", folders: []string{test.folder}}.missing()
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("missing (-want +got):\n%s", diff)
			}
		})
	}
}

func TestTheListOfDebianPackagesIsWhatIsChecked(t *testing.T) {
	listed, err := os.ReadFile("debian-packages.txt")
	if err != nil {
		t.Fatal(err)
	}
	var checked []string
	for _, program := range hostPrograms {
		checked = append(checked, program.debian)
	}
	if diff := cmp.Diff(slices.Compact(checked), strings.Fields(string(listed))); diff != "" {
		t.Errorf("debian-packages.txt (-checked +listed):\n%s", diff)
	}
}
