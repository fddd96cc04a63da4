//go:build compat

package compat

import (
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/test/fixture"
)

// What a recording holds in place of text that was left out.
const (
	omittedScript = "<script>"
	omittedPEM    = "<pem>"
)

// A recording is one input, and what KServe made of it. Its objects have no owner references, and
// only the service has a status.
type recording struct {
	// name is also the namespace in which the input was applied.
	name string
	// input is a YAML stream: the service, and whatever it refers to.
	input string
	// service is as KServe left it, with its defaults, finalizers and status.
	service  *unstructured.Unstructured
	children []*unstructured.Unstructured
	// pods are what KServe's webhook made of the templates of the Deployments with the same names.
	pods []*unstructured.Unstructured
}

// recordingNames lists the recordings whose names match a glob.
func recordingNames(pattern string) []string {
	GinkgoHelper()
	paths, err := filepath.Glob(filepath.Join(compatDir, "compat", pattern))
	Expect(err).NotTo(HaveOccurred())
	Expect(paths).NotTo(BeEmpty(), "COMPAT_DIR has no recordings named compat/%s", pattern)
	for i, path := range paths {
		paths[i] = filepath.Base(path)
	}
	return paths
}

// loadRecording returns objects that are the caller's to change.
func loadRecording(name string) recording {
	GinkgoHelper()
	read := func(file string) string {
		text, err := os.ReadFile(filepath.Join(compatDir, "compat", name, file))
		Expect(err).NotTo(HaveOccurred())
		return string(text)
	}
	objects, err := fixture.Parse(read("kserve.yaml"))
	Expect(err).NotTo(HaveOccurred())

	r := recording{name: name, input: read("input.yaml")}
	for _, obj := range objects {
		switch {
		case obj.GroupVersionKind().Group == api.Group:
			r.service = obj
		case obj.GetKind() == "Pod":
			r.pods = append(r.pods, obj)
		default:
			r.children = append(r.children, obj)
		}
	}
	Expect(r.service).NotTo(BeNil(), "recording %s holds no service", name)
	return r
}
