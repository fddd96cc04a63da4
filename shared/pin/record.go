package pin

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/pinrecord"
)

const (
	// RecordAnnotation holds the hashes that decide whether a workload rolls.
	RecordAnnotation = pinrecord.Annotation
	// TemplateAnnotation holds the pinned templates as base64 of gzip of JSON.
	TemplateAnnotation = pinrecord.TemplateAnnotation
)

// maxPacked leaves room for other annotations in the 256 KiB that the API server allows an object.
const maxPacked = 200 << 10

type record pinrecord.Record

func load(annotations map[string]string) (record, bool) {
	r, ok := pinrecord.Load(annotations)
	return record(r), ok
}

func (r record) store(obj metav1.Object) { pinrecord.Record(r).Store(obj) }

func (r record) pin(templates Templates) record {
	raw := mustJSON(withoutRestarts(templates))
	r.Stored, r.Packed = pinrecord.Digest(raw), pinrecord.Pack(raw)
	if len(r.Packed) > maxPacked {
		// The hash still keeps the live templates in place. Only going back to them needs the copy.
		r.Packed = ""
	}
	return r
}

func (r record) unpack() (Templates, error) {
	templates, err := pinrecord.Record(r).Templates()
	return withoutRestarts(templates), err
}
