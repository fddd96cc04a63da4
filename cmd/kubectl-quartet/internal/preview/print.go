package preview

import (
	"slices"
	"strings"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/terminal"
	"github.com/quartet-serving/quartet/shared/dryrun"
)

var actionStyles = map[string]terminal.Style{dryrun.Create: terminal.Green, dryrun.Restart: terminal.Red, dryrun.Delete: terminal.Red}

// Print prints the report for a person. It folds the services to which nothing would happen.
func (r Report) Print(out *terminal.Printer) {
	for _, s := range r.Services {
		// Quartet's records of a service are no change to it.
		changes := slices.DeleteFunc(slices.Clone(s.Changes), func(c dryrun.Change) bool { return c.Action == dryrun.Record || c.Kind == "ControllerRevision" })
		if len(changes) == 0 && s.Held == "" && !s.IsBlocked() {
			continue
		}
		out.Linef("%s", terminal.Bold.Of(s.String()))
		for _, change := range changes {
			printChange(out, actionStyles[change.Action].Of(change.Action), change)
		}
		s.printHeld(out)
		for _, b := range s.Blockers {
			out.Paragraph("  ", terminal.Red.Of("blocked  "), b.Reason+": "+b.Message)
		}
		out.Linef("")
	}
	for _, b := range r.Blockers {
		out.Paragraph("", terminal.Red.Of("blocked  "), b.Reason+": "+b.Message)
	}
	for _, subject := range r.Unchecked {
		out.Linef("%s You may not read what it takes to check %s.", terminal.Warning, subject)
	}
	r.printSummary(out)
}

func (s Service) printHeld(out *terminal.Printer) {
	if s.Held == "" {
		return
	}
	for _, change := range s.HeldChanges {
		printChange(out, terminal.Yellow.Of("held"), change)
	}
	if len(s.HeldChanges) == 0 {
		out.Paragraph("  ", terminal.Yellow.Of("held     "), s.Held)
	}
	if s.Automatic {
		out.Linef("  The update policy is Automatic, so this will be released and the pods will restart. That waits until the service is Ready.")
	} else {
		out.Linef("  To restart the pods with this: kubectl quartet rollout release %s -n %s", s.ServiceKind().Ref(s.Name), s.Namespace)
	}
}

func printChange(out *terminal.Printer, action terminal.Text, change dryrun.Change) {
	const width = 9
	out.Linef("  %s%s%s %s", action, strings.Repeat(" ", width-len(action.Value)), change.Kind, change.Name)
	if change.Action != dryrun.Create && change.Action != dryrun.Delete {
		out.Diff("    ", change.Diff)
	}
}

func (r Report) printSummary(out *terminal.Printer) {
	all, restarts := terminal.Count(len(r.Services), "service"), r.Count(Service.EndsPods)
	blocked, held := r.Count(Service.IsBlocked), r.Count(func(s Service) bool { return s.Held != "" && !s.Automatic })
	switch {
	case restarts > 0:
		out.Linef("%s Pods would restart or be removed in %d of %s.", terminal.Warning, restarts, all)
	case len(r.Blockers) == 0 && blocked == 0:
		out.Linef("%s No pod would restart (%s).", terminal.Good, all)
	}
	if held > 0 {
		out.Linef("%s An update would be held in %d of %s.", terminal.Neutral, held, all)
	}
	if blocked > 0 {
		out.Linef("%s The controllers would not act on %d of %s.", terminal.Bad, blocked, all)
	}
	if len(r.Blockers) > 0 {
		out.Linef("%s Fix %s first.", terminal.Bad, terminal.Count(len(r.Blockers), "blocker"))
	}
}
