package cluster

import (
	"bytes"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"text/template"

	"al.essio.dev/pkg/shellescape"

	"github.com/quartet-serving/quartet/test/cluster/internal/layout"
	"github.com/quartet-serving/quartet/test/images"
)

//go:embed config
var configFiles embed.FS

// settings is what the templates in config/ may refer to.
type settings struct {
	State, CNIDir, PauseImage              string
	NodeIP, Bridge, PodRange, ServiceRange string
	Cgroups                                bool
	MaxOpenFiles                           uint64
	Env                                    []string
}

// writeConfig renders the daemons' configuration, and the enter and down scripts.
func (c *Cluster) writeConfig(programs Programs) error {
	var openFiles syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &openFiles); err != nil {
		return fmt.Errorf("reading the limit on open files: %w", err)
	}
	values := settings{
		State: c.Dir, CNIDir: filepath.Join(programs.node, "lib", "cni"), PauseImage: images.PauseName,
		NodeIP: NodeIP, Bridge: layout.Bridge, PodRange: layout.PodRange, ServiceRange: layout.ServiceRange,
		Cgroups: c.PodsHaveCgroups(), MaxOpenFiles: openFiles.Max, Env: c.environment(programs),
	}
	templates, err := template.New("").Funcs(template.FuncMap{"quote": shellescape.Quote}).ParseFS(configFiles, "config/*")
	if err != nil {
		return fmt.Errorf("parsing the configuration templates: %w", err)
	}
	for _, t := range templates.Templates() {
		var content bytes.Buffer
		if err := t.Execute(&content, values); err != nil {
			return fmt.Errorf("rendering %s: %w", t.Name(), err)
		}
		name := strings.TrimSuffix(t.Name(), ".tmpl")
		path, mode := c.path("config", name), os.FileMode(0o644)
		if bytes.HasPrefix(content.Bytes(), []byte("#!")) {
			path, mode = c.path(name), 0o755
		}
		if err := writeFile(path, content.Bytes(), mode); err != nil {
			return err
		}
	}
	return nil
}

// environment is what daemons and entering commands need to find the cluster and its programs.
func (c *Cluster) environment(programs Programs) []string {
	path := []string{filepath.Join(programs.node, "bin"), filepath.Join(programs.kubernetes, "bin"), searchPath()}
	return []string{
		"PATH=" + strings.Join(path, string(os.PathListSeparator)),
		"KUBECONFIG=" + c.kubeconfig("admin"),
		// The caches of kubectl and helm go with the cluster.
		"HOME=" + c.Dir,
	}
}

func writeFile(path string, content []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return fmt.Errorf("creating the folder of %s: %w", path, err)
	}
	return os.WriteFile(path, content, mode)
}
