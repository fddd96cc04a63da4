package rollouts

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/internal/history"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/test/fixture"
)

func TestUndoTakesBackOnlyTheLatestEdit(t *testing.T) {
	// An edit gives a part's fields a value. The service has "now" in both parts.
	type edit struct {
		value            string
		generation, hour int64
	}
	service := func(value string) *cluster.Service {
		return cluster.NewService(cluster.LLM, fixture.LLMService("team", "chat").
			Spec("{labels: {edit: %[1]s}, router: {scheduler: {labels: {edit: %[1]s}}}}", value).Obj())
	}
	revisions := func(part history.Part, edits []edit) (all []history.Revision) {
		for i, e := range edits {
			r := history.Revision{Part: part, Number: int64(i + 1), Created: time.Unix(e.hour*3600, 0), Result: history.Result{Outcome: history.RolledOut}}
			r.Generation, r.Fields = e.generation, part.FieldsOf(service(e.value).Unstructured)
			all = append(all, r)
		}
		return all
	}
	first, unedited := edit{"first", 1, 0}, []edit{{"now", 1, 0}}
	const model, scheduler, both, rejection = "[1]", "[scheduler1]", "[1 scheduler1]", "add --to-revision=1"
	for name, c := range map[string]struct {
		model, scheduler []edit
		failing, want    string
	}{
		"the model was edited last":                  {[]edit{first, {"now", 3, 2}}, []edit{first, {"now", 2, 1}}, "", model},
		"the scheduler was":                          {[]edit{first, {"now", 2, 1}}, []edit{first, {"now", 3, 2}}, "", scheduler},
		"one edit changed both":                      {[]edit{first, {"now", 2, 1}}, []edit{first, {"now", 2, 2}}, "", both},
		"the model's edit restarted the scheduler":   {[]edit{first, {"now", 2, 1}}, []edit{{"now", 1, 0}, {"now", 2, 2}}, "", model},
		"the scheduler's replicas restarted it":      {[]edit{first, {"now", 2, 1}}, []edit{{"now", 1, 0}, {"now", 3, 2}}, "", rejection},
		"a ConfigMap broke the scheduler":            {[]edit{first, {"now", 2, 1}}, []edit{{"now", 1, 0}, {"now", 2, 2}}, llmstatus.SchedulerRolledOut, rejection},
		"a new scheduler fails":                      {[]edit{first, {"now", 2, 1}}, unedited, llmstatus.SchedulerRolledOut, rejection},
		"the scheduler was edited after a restore":   {[]edit{first, {"now", 5, 1}}, []edit{first, {"now", 2, 2}}, "", scheduler},
		"an old edit of the model changed no pod":    {[]edit{first}, []edit{first, {"now", 3, 2}}, llmstatus.SchedulerRolledOut, scheduler},
		"the model's edit could not be rendered":     {[]edit{first}, []edit{first, {"now", 3, 2}}, llmstatus.WorkloadRolledOut, model},
		"the scheduler's edit could not be rendered": {[]edit{first, {"now", 2, 1}}, []edit{first}, llmstatus.SchedulerRolledOut, scheduler},
		"the scheduler's edit made the spec invalid": {[]edit{first, {"now", 2, 1}}, []edit{first}, llmstatus.WorkloadRolledOut, scheduler},
		"another field made it invalid":              {[]edit{first, {"now", 2, 1}}, unedited, llmstatus.WorkloadRolledOut, rejection},
		"neither has been edited":                    {unedited, unedited, "", "no earlier revision"},
	} {
		t.Run(name, func(t *testing.T) {
			s := service("now")
			s.Status.Conditions = []api.Condition{{Type: c.failing, Status: metav1.ConditionFalse, Reason: "InvalidSpec"}}
			chosen, err := beforeLatestEdit(s, revisions(history.Model, c.model), revisions(history.Scheduler, c.scheduler))
			var named []string
			for _, r := range chosen {
				named = append(named, fmt.Sprintf("%s%d", r.Part, r.Number))
			}
			if got := fmt.Sprint(named, err); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
