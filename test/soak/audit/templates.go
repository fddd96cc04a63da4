package audit

import (
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// newestEdit is the latest edit of a service's model that has reached a workload.
type newestEdit struct {
	edition int
	flawed  bool
}

// PermitRemoval excuses one deletion of a workload or a route, until Converged. Call it before the request that asks for that.
func (a *Auditor) PermitRemoval(child Key) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.permits[child]++
}

func (a *Auditor) usePermit(child client.Object) bool {
	key := KeyOf(child)
	if a.permits[key] == 0 {
		return false
	}
	a.permits[key]--
	return true
}

// followWorkload keeps RolledOut true for as long as the templates stay, since only those that have
// never served take the platform's changes unasked. Those from a backup count as having served.
func (a *Auditor) followWorkload(c Change, now Workload) (broken []string) {
	was, known := a.workloads[c.GetUID()]
	if c.Deleted {
		delete(a.workloads, c.GetUID())
		return a.judgeRemoval(c)
	}
	same := known && equality.Semantic.DeepEqual(was.Templates, now.Templates)
	now.RolledOut = now.RolledOut || (same && was.RolledOut) || (!known && OwnerOf(c.Object) == "")
	a.workloads[c.GetUID()] = now
	service := serviceOf(c.Object)
	if known && !same {
		broken = a.judgeTemplates(was, now, a.newest[service].flawed)
	}
	if edition, ok := now.Editions[ModelEdition]; ok && edition >= a.newest[service].edition {
		a.newest[service] = newestEdit{edition, now.Flawed}
	}
	return broken
}

// judgeTemplates looks for the input that explains a change. Failing is whether the model's pods cannot start.
func (a *Auditor) judgeTemplates(was, now Workload, failing bool) []string {
	if equality.Semantic.DeepEqual(withoutWebhook(was.Templates), withoutWebhook(now.Templates)) {
		return nil
	}
	a.tally.Rolls++
	back, forward := false, now.Release > was.Release
	for name, edition := range was.Editions {
		if next, ok := now.Editions[name]; ok {
			back, forward = back || next < edition, forward || next > edition
		}
	}
	switch {
	case now.RolledBack && !was.RolledBack && failing:
		a.tally.Rollbacks++
	case now.Abandoned && !was.Abandoned && !was.RolledOut:
		// A workload that is being replaced drops the pods that never served, and keeps the others.
	case back:
		return []string{"the pod template went back to an earlier edit:\n" + cmp.Diff(was.Editions, now.Editions)}
	case forward:
	case was.Divides != now.Divides:
		// A picker follows an edit of prefill only once the new pods serve.
	case was.RolledBack && !now.RolledBack:
		// An edit of one workload tries all those again that were rolled back together.
	case !was.RolledOut && !was.HasPreset && now.HasPreset:
		// It was edited while the preset was lost, and has not served since.
	case was.RolledOut || !takesPlatformImage(was, now):
		return []string{"the pod template changed unasked:\n" + cmp.Diff(was.Templates, now.Templates)}
	}
	return nil
}

func withoutWebhook(templates []corev1.PodTemplateSpec) []corev1.PodTemplateSpec {
	templates = slices.Clone(templates)
	for i := range templates {
		pod := &templates[i].Spec
		pod.Tolerations = slices.DeleteFunc(slices.Clone(pod.Tolerations), func(t corev1.Toleration) bool { return t.Key == WebhookToleration })
	}
	return templates
}

// takesPlatformImage is false of a move to a default or a substitute, which is what the loss of an input would cause.
func takesPlatformImage(was, now Workload) bool {
	return slices.ContainsFunc(now.Containers(), func(c corev1.Container) bool {
		return strings.HasPrefix(c.Image, PlatformRegistry) && !slices.ContainsFunc(was.Containers(), func(old corev1.Container) bool { return old.Image == c.Image })
	})
}

// serving returns the workloads that have served. A deletion that orphans must spare those, whereas the
// garbage collector can overlook one that was created a moment before.
func (a *Auditor) serving() sets.Set[types.UID] {
	uids := sets.New[types.UID]()
	for uid, w := range a.workloads {
		if w.RolledOut {
			uids.Insert(uid)
		}
	}
	return uids
}

func (a *Auditor) judgeRemoval(c Change) []string {
	a.tally.Removals++
	owner := OwnerOf(c.Object)
	wanted := a.running.Has(owner) || a.spared[owner].Has(c.GetUID())
	if wanted && !a.usePermit(c.Object) {
		return []string{"the workload was deleted unasked"}
	}
	return nil
}
