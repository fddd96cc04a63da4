package app

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// requestsOf reads words whose first letter is the namespace.
func requestsOf(words string) (requests []reconcile.Request) {
	for word := range strings.FieldsSeq(words) {
		requests = append(requests, reconcile.Request{NamespacedName: types.NamespacedName{Namespace: word[:1], Name: word[1:]}})
	}
	return requests
}

func TestABacklogWaitsBehindOtherNamespaces(t *testing.T) {
	add := func(q *fairQueue, words string) {
		for _, r := range requestsOf(words) {
			q.Add(r)
		}
	}
	for name, test := range map[string]struct {
		fill func(*fairQueue)
		want string
	}{
		"a neighbour passes all but the first few": {
			func(q *fairQueue) { add(q, "a1 a2 a3 a4 b1") }, "a1 a2 b1 a3 a4",
		},
		"a stop passes its own namespace's backlog too": {
			func(q *fairQueue) {
				add(q, "a1 a2 a3 a4 a5 b1")
				q.AddWithOpts(priorityqueue.AddOpts{Priority: new(1)}, requestsOf("a6")...)
			}, "a6 a1 a2 b1 a3 a4 a5",
		},
		"a repeated event takes one place": {
			func(q *fairQueue) { add(q, "a1 a1 a1 a1 a1 a2 b1") }, "a1 a2 b1",
		},
		"a distant renewal is no way to the front": {
			func(q *fairQueue) {
				q.AddAfter(requestsOf("a5")[0], time.Hour)
				add(q, "a1 a2 a5 b1")
			}, "a1 a2 b1 a5",
		},
		"the unchanged objects of a start come last": {
			func(q *fairQueue) {
				q.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, requestsOf("b1")...)
				add(q, "a1 a2 a3 a4 a5")
			}, "a1 a2 a3 a4 a5 b1",
		},
		"an object that is enqueued while it runs keeps its place": {
			func(q *fairQueue) {
				add(q, "a1")
				running, _ := q.Get()
				add(q, "a2 a1")
				q.Done(running)
				add(q, "a5 b1")
			}, "a2 a1 b1 a5",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q := newFairQueue("", nil, 1)
				defer q.ShutDown()
				test.fill(q)
				var got []string
				for synctest.Wait(); q.Len() > 0; synctest.Wait() {
					r, _ := q.Get()
					q.Done(r)
					got = append(got, r.Namespace+r.Name)
				}
				if diff := cmp.Diff(test.want, strings.Join(got, " ")); diff != "" {
					t.Errorf("order (-want +got):\n%s", diff)
				}
				if len(q.front) > 0 {
					t.Errorf("an empty queue still holds the places %v", q.front)
				}
			})
		})
	}
}
