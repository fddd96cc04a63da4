package pin

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/shared/names"
)

const (
	// RecordAnnotation holds the hashes that decide whether a workload rolls.
	RecordAnnotation = names.Prefix + "pin"
	// TemplateAnnotation holds the pinned templates as base64 of gzip of JSON.
	TemplateAnnotation = names.Prefix + "pinned-template"

	// maxUnpacked is more than the API server lets any object be.
	maxUnpacked = 4 << 20
)

// record is a stored format: later releases must read it.
type record struct {
	// Inputs and Rollout are the tenant's wishes when the template was pinned.
	Inputs  string `json:"inputs"`
	Rollout string `json:"rollout,omitempty"`
	// Rendered hashes the templates as they were sent. It is empty for inherited ones.
	Rendered string `json:"rendered,omitempty"`
	// Stored hashes the pinned templates, so that they need not be unpacked while nothing drifts.
	Stored string `json:"stored"`

	packed string
}

func load(annotations map[string]string) (record, bool) {
	r := record{packed: annotations[TemplateAnnotation]}
	err := json.Unmarshal([]byte(annotations[RecordAnnotation]), &r)
	return r, err == nil && r.Stored != "" && r.packed != ""
}

func (r record) store(obj metav1.Object) {
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[RecordAnnotation] = string(mustJSON(r))
	annotations[TemplateAnnotation] = r.packed
	obj.SetAnnotations(annotations)
}

func (r record) pin(templates Templates) record {
	r.Stored, r.packed = hash(templates), pack(templates)
	return r
}

// A gzip.Writer allocates about a megabyte.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func pack(templates Templates) string {
	var packed bytes.Buffer
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&packed)
	// Writes to a bytes.Buffer cannot fail.
	_, _ = compressor.Write(mustJSON(templates))
	_ = compressor.Close()
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

func unpack(packed string) (Templates, error) {
	raw, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err != nil {
		return nil, err
	}
	var values map[string]corev1.PodTemplateSpec
	if err := json.NewDecoder(io.LimitReader(raw, maxUnpacked)).Decode(&values); err != nil {
		return nil, err
	}
	templates := Templates{}
	for role, template := range values {
		templates[role] = &template
	}
	return templates, nil
}
