package bench_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
)

const profilerFlag = "--pprof-bind-address="

func offerProfiler(p *process) {
	if !*profile {
		return
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	p.Args = []string{profilerFlag + listener.Addr().String()}
	p.Env = []string{"GODEBUG=memprofilerate=32768"}
	Expect(listener.Close()).To(Succeed())
}

// startProfiles profiles each controller and the API server until the result is called. A profile's length is set when it
// starts, so there are many short ones, which `go tool pprof` adds up.
func (r *rig) startProfiles(ctx context.Context, name string) (finish func()) {
	if !*profile {
		return func() {}
	}
	dir := filepath.Join(*outDir, "profiles", name)
	Expect(os.RemoveAll(dir)).To(Succeed())
	Expect(os.MkdirAll(dir, 0o750)).To(Succeed())
	var finished atomic.Bool
	var group errgroup.Group
	follow := func(via *http.Client, host, name string) {
		url, file := strings.TrimSuffix(host, "/")+"/debug/pprof/", filepath.Join(dir, name)
		group.Go(func() error {
			for i := 0; !finished.Load(); i++ {
				if err := download(ctx, via, url+"profile?seconds=10", fmt.Sprintf("%s.cpu.%d", file, i)); err != nil {
					return err
				}
			}
			return download(ctx, via, url+"heap?gc=1", file+".heap")
		})
	}
	for _, p := range r.processes {
		follow(http.DefaultClient, "http://"+strings.TrimPrefix(p.Args[0], profilerFlag), string(p.name))
	}
	administrator, err := rest.HTTPClientFor(r.Config)
	Expect(err).NotTo(HaveOccurred())
	follow(administrator, r.Config.Host, "kube-apiserver")
	return func() {
		finished.Store(true)
		Expect(group.Wait()).To(Succeed())
	}
}

func download(ctx context.Context, via *http.Client, url, file string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := via.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("get %s: %s: %w", url, response.Status, err)
	}
	return os.WriteFile(file, body, 0o600)
}
