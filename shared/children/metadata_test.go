package children

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/ownkeys"
)

// Children hold digests in admittedAnnotation, so another one for the same child would have them all written again.
func TestTheDigestStaysAsReleased(t *testing.T) {
	child := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"ours": "1", "theirs": "2"}},
		Data:       map[string]string{"script": "a && b > \"c\"\n", "é": ""}, Immutable: new(true),
	}
	const want = "11b363559c433a661f434430"
	if got, err := digest(child, ownkeys.Record{Labels: []string{"ours"}}); got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
