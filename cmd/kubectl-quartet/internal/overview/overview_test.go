package overview

import (
	"bytes"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/terminal"
	"github.com/quartet-serving/quartet/internal/health"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/test/fixture"
)

func TestWhatTheTableAndTheTreeSayOfAStatus(t *testing.T) {
	const ready = `{type: Ready, status: "True"}, {type: PresetsCombined, status: "True"}, `
	for name, c := range map[string]struct{ conditions, row, tree string }{
		"none yet": {"", `WaitingForController .* - +- +- `, `^… llmisvc/chat in team: WaitingForController\n(?s:.*)kubectl quartet check\n$`},
		"asleep": {
			ready + `{type: RolledOut, status: "True", reason: Complete}, {type: Asleep, status: "True", reason: Asleep, message: No requests}`,
			`Ready .* Complete +- +Asleep `, `^✔ llmisvc/chat in team: Ready, Asleep\n(?s:.*)└─ ✔ 2 healthy conditions\n\n- Asleep\n  Cause  No requests\n`,
		},
		"waking": {ready + `{type: Asleep, status: "True", reason: Waking, message: Starting}`, `- +Waking `, `: Ready, Waking\n`},
		"rolled back, while the old pods serve": {
			ready + `{type: RolledOut, status: "False", reason: RolledBack, message: It crashed}`,
			`Ready .* RolledBack `, `^! llmisvc/chat in team: Ready, RolledBack\n(?s:.*)✖ RolledBack\n  Cause  It crashed\n(?s:.*)rollout undo llmisvc/chat -n team\n$`,
		},
		"a failure before what only waits, and each cause once": {
			`{type: HTTPRoutesReady, status: "False", reason: HTTPRoutesNotReady, message: later}, {type: MainWorkloadReady, status: "False", reason: ModelDownloadFailed, message: denied}, ` +
				`{type: Ready, status: "False", reason: ModelDownloadFailed, message: denied}`,
			`ModelDownloadFailed `, `├─ ✖ MainWorkloadReady: ModelDownloadFailed\n└─ … HTTPRoutesReady: HTTPRoutesNotReady\n\n` +
				`✖ ModelDownloadFailed\n  Cause  denied\n  Fix    Correct the URI or the credentials[^\[\n]* See docs/storage.md#credentials\n.*logs.*\n\n… HTTPRoutesNotReady\n`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			service := cluster.NewService(cluster.LLM, fixture.LLMService("team", "chat").Merge("status: {conditions: ["+c.conditions+"]}").Obj())
			var table, tree bytes.Buffer
			PrintTable(terminal.New(&table), []Row{RowOf(service, nil)}, false, time.Time{})
			DetailOf(service, nil, nil).Print(terminal.New(&tree))
			NewWithT(t).Expect(table.String()).To(MatchRegexp(`\nllmisvc/chat .*` + c.row))
			NewWithT(t).Expect(tree.String()).To(MatchRegexp(c.tree))
		})
	}
}

func TestAnUndoIsSuggestedOnlyForAnEditThatHasNotRolledOut(t *testing.T) {
	for rolledOut, want := range map[string]bool{"True": false, "False": true} {
		stored := fixture.LLMService("team", "chat").Merge(
			`status: {conditions: [{type: Ready, status: "False", reason: SecretNotFound, message: gone}, {type: RolledOut, status: %q, reason: RollingOut}]}`, rolledOut).Obj()
		stored.SetGeneration(2)
		var tree bytes.Buffer
		DetailOf(cluster.NewService(cluster.LLM, stored), nil, nil).Print(terminal.New(&tree))
		NewWithT(t).Expect(strings.Contains(tree.String(), "rollout undo")).To(Equal(want), tree.String())
	}
}

func TestAWorkloadThatFailsWithNoFailingPodIsMarkedBad(t *testing.T) {
	for name, c := range map[string]struct {
		health health.Workload
		mark   terminal.Text
	}{
		"starting":               {health.Workload{}, terminal.Waiting},
		"rejected by a quota":    {health.Workload{Problem: problem.Of(reasons.QuotaExceeded, "full")}, terminal.Bad},
		"serving, past deadline": {health.Workload{Serving: true, Problem: problem.Of(reasons.ProgressDeadlineExceeded, "late")}, terminal.Bad},
	} {
		t.Run(name, func(t *testing.T) {
			service := cluster.NewService(cluster.LLM, fixture.LLMService("team", "chat").Obj())
			detail := DetailOf(service, []cluster.Workload{{Object: &appsv1.Deployment{}, Health: c.health, Wanted: 2}}, nil)
			NewWithT(t).Expect(detail.nodes()[0].mark).To(Equal(c.mark))
		})
	}
}
