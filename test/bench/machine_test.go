package bench_test

import (
	"os"
	"runtime"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"
)

// usage is where the machine's CPU has gone so far, in seconds.
type usage struct {
	at                    time.Time
	all, ours, apiServers float64
}

// readUsage counts this process and its children as ours.
func readUsage() usage {
	fs, err := procfs.NewDefaultFS()
	Expect(err).NotTo(HaveOccurred())
	total, err := fs.Stat()
	Expect(err).NotTo(HaveOccurred())
	procs, err := fs.AllProcs()
	Expect(err).NotTo(HaveOccurred())

	u := usage{at: time.Now(), all: total.CPUTotal.User + total.CPUTotal.Nice + total.CPUTotal.System}
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil && (stat.PID == os.Getpid() || stat.PPID == os.Getpid()) {
			u.ours += stat.CPUTime()
			if stat.Comm == "kube-apiserver" || stat.Comm == "etcd" {
				u.apiServers += stat.CPUTime()
			}
		}
	}
	return u
}

// othersSince is the share of the machine that other processes took.
func (u usage) othersSince(before usage) float64 {
	return max(0, u.all-before.all-(u.ours-before.ours)) / u.at.Sub(before.at).Seconds() / float64(runtime.NumCPU())
}
