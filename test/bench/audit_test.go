package bench_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/test/testenv"
)

// Only the controllers use service accounts.
const auditPolicy = `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived", "ResponseStarted"],
	"rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}]}`

// request is one that a controller made, as the API server recorded it.
type request struct {
	testenv.Request
	component string
	answered  time.Time
}

// String leaves out the object, so that like requests can be tallied.
func (r request) String() string {
	text := r.component + ": " + r.Verb + " " + path.Join(r.Resource, r.Subresource)
	if r.Code == 409 {
		text += " (conflict)"
	}
	return text
}

// auditLog follows the API server's audit log.
type auditLog struct {
	path     string
	reader   *bufio.Reader
	partial  []byte
	requests []request
}

// newAuditLog also returns the options that make a server write it.
func newAuditLog() (*auditLog, []testenv.Option) {
	dir := GinkgoT().TempDir()
	policy, log := filepath.Join(dir, "policy.json"), &auditLog{path: filepath.Join(dir, "audit.log")}
	Expect(os.WriteFile(policy, []byte(auditPolicy), 0o600)).To(Succeed())
	file, err := os.Create(log.path)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(file.Close)
	log.reader = bufio.NewReader(file)
	return log, []testenv.Option{
		testenv.WithServerFlag("audit-policy-file", policy),
		testenv.WithServerFlag("audit-log-path", log.path),
		// In megabytes. A rotation would lose the reader its file.
		testenv.WithServerFlag("audit-log-maxsize", "100000"),
	}
}

// all returns the requests so far, without Leases, watches and discovery.
func (l *auditLog) all() []request {
	for {
		line, err := l.reader.ReadBytes('\n')
		l.partial = append(l.partial, line...)
		if errors.Is(err, io.EOF) {
			return l.requests
		}
		Expect(err).NotTo(HaveOccurred())
		if r := parseEvent(l.partial); !r.IsBackground() {
			l.requests = append(l.requests, r)
		}
		l.partial = l.partial[:0]
	}
}

// since returns the requests that were answered after a moment.
func (l *auditLog) since(moment time.Time) []request {
	return slices.DeleteFunc(slices.Clone(l.all()), func(r request) bool { return r.answered.Before(moment) })
}

func parseEvent(line []byte) request {
	var event struct {
		Verb, UserAgent string
		StageTimestamp  time.Time
		ObjectRef       struct{ APIGroup, Resource, Subresource, Namespace, Name string }
		ResponseStatus  struct{ Code int }
	}
	Expect(json.Unmarshal(line, &event)).To(Succeed())
	component, _, _ := strings.Cut(event.UserAgent, "/")
	ref := event.ObjectRef
	return request{component: component, answered: event.StageTimestamp, Request: testenv.Request{
		Verb: event.Verb, Group: ref.APIGroup, Resource: ref.Resource, Subresource: ref.Subresource,
		Namespace: ref.Namespace, Name: ref.Name, Code: event.ResponseStatus.Code,
	}}
}

func tally(requests []request) map[string]int {
	counts := map[string]int{}
	for _, r := range requests {
		counts[r.String()]++
	}
	return counts
}

func count(requests []request, match func(testenv.Request) bool) (matching int) {
	for _, r := range requests {
		if match(r.Request) {
			matching++
		}
	}
	return matching
}
