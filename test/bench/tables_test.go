package bench_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quartet-serving/quartet/test/bench/fleet"
)

// figures are those of 100 services.
type figures struct{ seconds, requests, cpuMillis, peakMiB, restartRequests float64 }

var (
	goals = map[string]figures{
		fleet.LLM.Name:     {seconds: 15, requests: float64(fleet.LLM.Budget), cpuMillis: 90, peakMiB: 70},
		fleet.Classic.Name: {seconds: 3.8, requests: float64(fleet.Classic.Budget), cpuMillis: 19, peakMiB: 60},
	}
	// kserve was measured once, in August 2026, in a separate run on another two-core machine.
	kserve = map[string]figures{
		fleet.LLM.Name:     {303, 107, 4820, 139, 2781},
		fleet.Classic.Name: {7.7, 36, 38, 85, 762},
	}
)

const (
	baseSize, largeSize = 100, 1000
	// In the large fleet, a service may cost maxGrowth times as much, and a process take largePeakMiB.
	maxGrowth, largePeakMiB = 1.5, 250
	maxStopSeconds          = 1
	maxStrangersPercent     = 10
	// maxPasses is how many reconciles a change may cost for each service that it concerns.
	maxPasses = 10
)

func (f *fleetResult) figures() figures {
	services := float64(f.Services)
	return figures{
		seconds: f.QuietSeconds, requests: float64(f.Requests) / services, cpuMillis: 1000 * f.CPUSeconds.sum() / services,
		peakMiB: max(f.PeakMiB.max(), f.Restart.PeakMiB.max()), restartRequests: float64(f.Restart.Requests),
	}
}

// goalsOf returns zeros where there is no goal.
func (r *report) goalsOf(f *fleetResult) figures {
	i := slices.IndexFunc(r.Fleets, func(base *fleetResult) bool { return base.Kind == f.Kind && base.Services == baseSize })
	switch {
	case f.Services == baseSize:
		return goals[f.Kind]
	case f.Services != largeSize:
		return figures{}
	case i < 0:
		return figures{peakMiB: largePeakMiB}
	}
	base := r.Fleets[i].figures()
	return figures{
		seconds: maxGrowth * base.seconds * largeSize / baseSize, requests: maxGrowth * base.requests,
		cpuMillis: maxGrowth * base.cpuMillis, peakMiB: largePeakMiB,
	}
}

// page is the figures as Markdown, and the goals among them that were missed on any machine's terms.
type page struct {
	strings.Builder
	firmMisses []string
}

func (p *page) table(title string, headings ...string) {
	fmt.Fprintf(p, "\n### %s\n\n", title)
	p.row(headings...)
	p.WriteString(strings.Repeat("|---", len(headings)) + "|\n")
}

func (p *page) row(cells ...string) { p.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

// judged formats a figure, and marks it if it is over its goal.
func judged(format string, value, goal float64) string {
	if value > goal {
		return "**" + fmt.Sprintf(format, value) + ", missed**"
	}
	return fmt.Sprintf(format, value)
}

// firm is judged for a figure that does not follow the machine's speed.
func (p *page) firm(what, format string, value, goal float64) string {
	if value > goal {
		p.firmMisses = append(p.firmMisses, fmt.Sprintf("%s: "+format+", over "+format, what, value, goal))
	}
	return judged(format, value, goal)
}

func (r *report) markdown() string { return r.page().String() }

func (r *report) firmMisses() []string { return r.page().firmMisses }

func (r *report) page() *page {
	p := &page{}
	var others float64
	for _, f := range r.Fleets {
		others = max(others, f.OthersCPU)
	}
	fmt.Fprintf(p, "Measured on %s, in %.0f s.", r.Machine, r.Seconds)
	if len(r.Fleets) > 0 {
		fmt.Fprintf(p, " Other work took up to %.0f%% of the machine while services were created.", 100*others)
	}
	p.WriteString("\n")
	for _, f := range r.Fleets {
		p.fleet(f, r.goalsOf(f))
	}
	p.processes(r.Fleets)
	p.stops(r.Fleets)
	p.changes(r.Fleets)
	p.strangers(r.Strangers)
	p.routers(r.Routers)
	return p
}

func (f *fleetResult) String() string {
	return fmt.Sprintf("%d %s", f.Services, strings.Replace(f.Kind, "llm", "LLM", 1))
}

func (p *page) fleet(f *fleetResult, goal figures) {
	ours, theirs := f.figures(), figures{}
	if f.Services == baseSize {
		theirs = kserve[f.Kind]
	}
	p.table(f.String()+" services", "", "Quartet", "Goal", "KServe, separate run")
	line := func(name, format string, firm bool, pick func(figures) float64) {
		cells := []string{name, fmt.Sprintf(format, pick(ours)), "", ""}
		if limit := pick(goal); limit > 0 {
			cells[1], cells[2] = judged(format, pick(ours), limit), fmt.Sprintf(format, limit)
			if firm {
				p.firm(f.String()+": "+name, format, pick(ours), limit)
			}
		}
		if pick(theirs) > 0 {
			cells[3] = fmt.Sprintf(format, pick(theirs))
		}
		p.row(cells...)
	}
	line("Time until quiet", "%.1f s", false, func(x figures) float64 { return x.seconds })
	p.row(fmt.Sprintf("Ratio to a bare client, which takes %.1f s", f.BareSeconds), fmt.Sprintf("%.1f", f.QuietSeconds/f.BareSeconds), "", "")
	p.row("CPU of the API server and etcd in that time", fmt.Sprintf("%.1f s", f.ServerCPUSeconds), "", "")
	p.row("Time to report the children healthy and reach Ready", fmt.Sprintf("%.1f s", f.ReadySeconds), "", "")
	line("Requests per service", "%.1f", true, func(x figures) float64 { return x.requests })
	line("CPU per service", "%.0f ms", false, func(x figures) float64 { return x.cpuMillis })
	line("Peak memory of the largest process", "%.1f MiB", true, func(x figures) float64 { return x.peakMiB })
	line("Requests after a restart", "%.0f", false, func(x figures) float64 { return x.restartRequests })
	p.row("Writes after a restart", p.firm(f.String()+": writes after a restart", "%.0f", float64(f.Restart.Writes), 0), "0", "")
}

func (p *page) processes(fleets []*fleetResult) {
	if len(fleets) == 0 {
		return
	}
	p.table("Each process", "Services", "Process", "CPU per service", "Reconciles per service", "Peak memory", "Peak after a restart")
	for _, f := range fleets {
		for _, name := range f.CPUSeconds.names() {
			p.row(f.String(), name, fmt.Sprintf("%.0f ms", 1000*f.CPUSeconds[name]/float64(f.Services)),
				fmt.Sprintf("%.1f", f.Reconciles[name]/float64(f.Services)),
				fmt.Sprintf("%.0f MiB", f.PeakMiB[name]), fmt.Sprintf("%.0f MiB", f.Restart.PeakMiB[name]))
		}
	}
}

func (p *page) stops(fleets []*fleetResult) {
	if slices.ContainsFunc(fleets, func(f *fleetResult) bool { return len(f.Stops) > 0 }) {
		p.table("From a stop until the workload is deleted", "Services", "New services waiting", "Stops", "Median", "99th percentile (goal 1 s)", "Longest")
	}
	for _, f := range fleets {
		for _, s := range f.Stops {
			p.row(f.String(), fmt.Sprint(s.MedianQueue), fmt.Sprint(s.Stops), fmt.Sprintf("%.2f s", s.P50Seconds),
				judged("%.2f s", s.P99Seconds, maxStopSeconds), fmt.Sprintf("%.2f s", s.MaxSeconds))
		}
	}
}

func (p *page) changes(fleets []*fleetResult) {
	if slices.ContainsFunc(fleets, func(f *fleetResult) bool { return len(f.Changes) > 0 }) {
		p.table("Work after one change", "Other services", "Changed", "Its users", "Reconciles", "Requests", "Requests for other services")
	}
	for _, f := range fleets {
		for _, c := range f.Changes {
			p.row(f.String(), c.What, fmt.Sprint(c.Users), p.firm("reconciles for a "+c.What, "%.0f", c.Reconciles, float64(maxPasses*c.Users)),
				fmt.Sprint(c.Requests), p.firm("requests for those that do not use a "+c.What, "%.0f", float64(c.RequestsForOthers), 0))
		}
	}
}

func (p *page) strangers(s *strangersResult) {
	if s == nil {
		return
	}
	p.table(fmt.Sprintf("Peak memory beside %d each of unrelated Secrets, ConfigMaps, Deployments and Pods", s.OfEachKind),
		"Process", fmt.Sprintf("%d services alone", s.Services), "After they arrive (goal +10%)", "Started among them (goal +10%)")
	for _, name := range s.WithoutMiB.names() {
		added := func(with byComponent) string {
			return p.firm(name+" beside unrelated objects", "%+.1f%%", 100*(with[name]/s.WithoutMiB[name]-1), maxStrangersPercent)
		}
		p.row(name, fmt.Sprintf("%.0f MiB", s.WithoutMiB[name]), added(s.ArrivedMiB), added(s.RestartedMiB))
	}
}

func (p *page) routers(rounds []routersResult) {
	if len(rounds) == 0 {
		return
	}
	p.table(fmt.Sprintf("Each router replica's share of %d new services", rounds[0].Services), "Replicas", "Slots", "Reconciles", "Writes", "CPU, s", "Time until quiet")
	for _, round := range rounds {
		list := func(format string, pick func(routerShare) float64) string {
			var values []string
			for _, share := range round.Replicas {
				values = append(values, fmt.Sprintf(format, pick(share)))
			}
			return strings.Join(values, ", ")
		}
		p.row(fmt.Sprint(len(round.Replicas)), list("%.0f", func(s routerShare) float64 { return s.Slots }),
			list("%.0f", func(s routerShare) float64 { return s.Reconciles }), list("%.0f", func(s routerShare) float64 { return s.Writes }),
			list("%.1f", func(s routerShare) float64 { return s.CPUSeconds }), fmt.Sprintf("%.1f s", round.QuietSeconds))
	}
}
