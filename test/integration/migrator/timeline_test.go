package migrator_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/testenv"
)

// A change is one write or deletion. All kinds share one etcd, so revisions order them all.
type change struct {
	*unstructured.Unstructured
	revision int
	deleted  bool
}

func (c change) is(obj *unstructured.Unstructured) bool {
	return c.GroupVersionKind() == obj.GroupVersionKind() && c.GetName() == obj.GetName()
}

// A timeline holds every change to some kinds in a namespace.
type timeline struct {
	mu      sync.Mutex
	changes []change
}

func recordTimeline(namespace string, kinds ...fixture.Kind) *timeline {
	GinkgoHelper()
	t := &timeline{}
	for _, kind := range kinds {
		_, watcher := env.Follow(schema.FromAPIVersionAndKind(kind.APIVersion, kind.Name), client.InNamespace(namespace))
		go t.follow(watcher)
	}
	return t
}

func (t *timeline) follow(watcher watch.Interface) {
	for event := range watcher.ResultChan() {
		if obj, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Error {
			revision, _ := strconv.Atoi(obj.GetResourceVersion())
			t.mu.Lock()
			t.changes = append(t.changes, change{obj, revision, event.Type == watch.Deleted})
			t.mu.Unlock()
		}
	}
}

// of returns the changes in order, once the record agrees with the server about the subjects.
func (t *timeline) of(subjects []subject) []change {
	GinkgoHelper()
	var changes []change
	Eventually(func(g Gomega) {
		t.mu.Lock()
		changes = slices.SortedFunc(slices.Values(t.changes), func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
		t.mu.Unlock()
		for _, s := range subjects {
			for _, obj := range []*unstructured.Unstructured{s.service, s.route, s.mirror} {
				last := change{deleted: true}
				for _, c := range changes {
					if c.is(obj) {
						last = c
					}
				}
				g.Expect(env.Exists(obj)).To(Equal(!last.deleted))
				if !last.deleted {
					env.Get(obj)
					g.Expect(last.GetResourceVersion()).To(Equal(obj.GetResourceVersion()))
				}
			}
		}
	}).Should(Succeed())
	return changes
}

// audit replays the changes, and returns the first at which a rule was broken for the service.
func (s subject) audit(changes []change) error {
	var reachedV1, migrated, everStopped, withdrawn, retired bool
	namers := map[string]bool{}
	for _, c := range changes {
		broken := ""
		switch {
		case c.is(s.service):
			isMigrated := testenv.Condition(c.Unstructured, "PoolMigrated").Status == metav1.ConditionTrue
			if migrated && !isMigrated {
				broken = "the verdict was taken back"
			}
			migrated = isMigrated
			everStopped = everStopped || c.GetAnnotations()[fixture.StopAnnotation] != ""
			withdrawn = testenv.Condition(c.Unstructured, "PoolMirrored").Reason == "Retiring"
		case c.is(s.mirror):
			// A stop takes the mirror at once, with the pods. Nothing else may take it unannounced.
			if retired = c.deleted && withdrawn; c.deleted && !withdrawn && !everStopped {
				broken = "the mirror was deleted without being withdrawn"
			}
		case c.GetKind() == "HTTPRoute":
			groups := s.groups(c.Unstructured)
			if delete(namers, c.GetName()); !c.deleted && slices.Contains(groups, v1alpha2) {
				namers[c.GetName()] = true
			}
			if c.is(s.route) {
				if reachedV1 && slices.Contains(groups, v1alpha2) {
					broken = "the route returned to v1alpha2"
				}
				reachedV1 = reachedV1 || slices.Contains(groups, v1)
			}
		}
		if retired && len(namers) > 0 {
			broken = fmt.Sprintf("the retired mirror is named by %v", namers)
		}
		if broken != "" {
			return fmt.Errorf("service %s, revision %d of %s %s: %s", s.service.GetName(), c.revision, c.GetKind(), c.GetName(), broken)
		}
	}
	if !reachedV1 {
		return fmt.Errorf("service %s was never seen on v1", s.service.GetName())
	}
	return nil
}
