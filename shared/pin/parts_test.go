package pin

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quartet-serving/quartet/internal/pinrecord"
	"github.com/quartet-serving/quartet/internal/podinputs"
)

// source makes an object the only source of the pods, and renders them with its image.
func source(name, image string, held bool, gone ...string) step {
	return func(w *world) {
		w.rendered, w.in.Hash = deployment(image), HashInputs(w.in.Parts.Own, name, image)
		w.in.Parts.Sources = map[string]podinputs.Source{"server": {Name: name, Hash: HashInputs(image), Held: held}}
		w.in.Parts.Gone = func(name string) bool { return slices.Contains(gone, name) }
	}
}

func newChart(w *world) {
	w.in.Hash, w.rendered.Spec.Template.Labels = HashInputs("2"), map[string]string{"helm.sh/chart": "2"}
}

func TestWhoseChangeRolls(t *testing.T) {
	var (
		original, changed = source("own", "old", false), source("own", "new", false)
		heldEdit          = source("own", "new", true)
		deleted           = source("stock", "stock", false, "own")

		ownEdit      step = func(w *world) { w.in.Hash, w.in.Parts.Own = HashInputs("edited"), "edited" }
		block        step = func(w *world) { w.in.Blocked, w.rendered = true, deployment("") }
		unblock      step = func(w *world) { w.in.Blocked = false }
		alias        step = func(w *world) { w.in.Parts.Alias = func() string { return HashInputs("", "own", "old") } }
		firstRelease step = func(w *world) {
			r, _ := load(w.live.Annotations)
			r.Parts = nil
			r.store(w.live)
		}
		restore step = func(w *world) {
			w.live.Annotations[pinrecord.RestoredAnnotation] = w.live.Annotations[RecordAnnotation]
		}
	)
	type result struct {
		Image                     string
		Pending, Missing, Waiting bool
	}
	unchanged, held, rolled := result{Image: "old"}, result{Image: "old", Pending: true}, result{Image: "new"}
	missing := result{Image: "old", Pending: true, Missing: true}
	for name, c := range map[string]struct {
		steps []step
		want  result
	}{
		"an edit to a source":                {[]step{serve, changed}, rolled},
		"a source that shadows another":      {[]step{serve, source("nearer", "new", false)}, rolled},
		"a source goes":                      {[]step{serve, deleted}, missing},
		"a source goes while a model loads":  {[]step{deleted}, missing},
		"its substitute is edited":           {[]step{serve, deleted, pass, source("stock", "new", false, "own")}, missing},
		"it returns unchanged":               {[]step{serve, deleted, pass, original}, unchanged},
		"its return releases no held update": {[]step{serve, deleted, pass, original, upgrade}, held},
		"it returns changed":                 {[]step{serve, deleted, pass, changed}, rolled},
		"a person releases its absence":      {[]step{serve, deleted, pass, rollout("1")}, result{Image: "stock"}},
		"an automatic update does not":       {[]step{serve, deleted, rollout("automatic-1")}, missing},
		"a held source is edited":            {[]step{serve, heldEdit}, held},
		"it is no longer held":               {[]step{serve, heldEdit, pass, changed}, held},
		"it is edited after that":            {[]step{serve, heldEdit, pass, source("own", "newer", false)}, result{Image: "newer"}},
		"a source becomes held":              {[]step{serve, source("own", "old", true), upgrade}, held},
		"the service is edited beside it":    {[]step{serve, heldEdit, ownEdit}, rolled},
		"a held source comes and goes":       {[]step{serve, source("nearer", "x", true), pass, source("own", "old", false, "nearer"), upgrade}, held},
		"a tool's label":                     {[]step{serve, newChart}, unchanged},
		"a tool's label while a model loads": {[]step{newChart}, unchanged},
		"a tool's label releases nothing":    {[]step{serve, upgrade, pass, newChart}, held},
		"a release with only a tool's label": {[]step{serve, newChart, rollout("1")}, unchanged},
		"an upgrade":                         {[]step{serve, firstRelease, upgrade}, held},
		"an edit during the upgrade":         {[]step{serve, firstRelease, changed}, rolled},
		"a tool's label during the upgrade":  {[]step{serve, firstRelease, upgrade, newChart, alias}, held},
		"a source goes after the upgrade":    {[]step{serve, firstRelease, upgrade, pass, deleted}, missing},
		"the pods cannot be rendered":        {[]step{serve, drift, block}, unchanged},
		"an edit meanwhile waits":            {[]step{serve, block, ownEdit}, result{Image: "old", Waiting: true}},
		"and is not lost":                    {[]step{serve, block, ownEdit, pass, unblock, upgrade}, rolled},
		"a restored template with no status": {[]step{restore, upgrade}, held},
		"a later template was not restored":  {[]step{restore, source("own", "x", false), pass, upgrade}, rolled},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{in: Inputs{Parts: &podinputs.Parts{}}}
			for _, s := range append([]step{original, pass}, c.steps...) {
				s(w)
			}
			before := w.live.Spec.Template.DeepCopy()
			for range 2 {
				out := w.pass()
				got := result{w.live.Spec.Template.Spec.Containers[0].Image, len(out.Pending) > 0, len(out.Missing) > 0, out.Waiting}
				if diff := cmp.Diff(c.want, got); diff != "" {
					t.Error(diff)
				}
			}
			if now := w.live.Spec.Template.Labels; c.want.Image == "old" && !maps.Equal(now, before.Labels) {
				t.Errorf("the pods' labels became %v", now)
			}
		})
	}
}
