package preview

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/quartet-serving/quartet/cmd/kubectl-quartet/internal/cluster"
	"github.com/quartet-serving/quartet/shared/dryrun"
	"github.com/quartet-serving/quartet/shared/names"
)

// Report is the plans of all controllers as one. Its JSON form is an interface.
type Report struct {
	Blockers  []dryrun.Blocker `json:"blockers"`
	Unchecked []string         `json:"unchecked,omitempty"`
	Services  []Service        `json:"services"`
}

// Service is what would happen to one service.
type Service struct {
	Kind string `json:"kind"`
	dryrun.Service
	// HeldChanges are what a release of the held update would do to pods.
	HeldChanges []dryrun.Change `json:"heldChanges,omitempty"`
	// Automatic means that the controllers would release the held update themselves.
	Automatic bool `json:"automatic,omitempty"`
}

type key struct{ kind, namespace, name string }

func (s Service) key() key { return key{s.Kind, s.Namespace, s.Name} }

// ServiceKind returns the kind that Kind names.
func (s Service) ServiceKind() *cluster.Kind {
	return cluster.Kinds[slices.IndexFunc(cluster.Kinds, func(k *cluster.Kind) bool { return k.Kind == s.Kind })]
}

// String is KIND/NAME and the namespace.
func (s Service) String() string { return s.ServiceKind().Ref(s.Name) + " in " + s.Namespace }

// EndsPods reports whether running pods would be restarted or removed with nothing more done by a person.
func (s Service) EndsPods() bool {
	return s.Automatic || slices.ContainsFunc(s.Changes, dryrun.Change.EndsPods)
}

// Count returns how many services match.
func (r Report) Count(matches func(Service) bool) (n int) {
	for _, s := range r.Services {
		if matches(s) {
			n++
		}
	}
	return n
}

// IsBlocked reports whether a controller would not act on the service.
func (s Service) IsBlocked() bool { return len(s.Blockers) > 0 }

// ExitCode is that of the controllers' plan command.
func (r Report) ExitCode() int {
	switch {
	case len(r.Blockers) > 0 || r.Count(Service.IsBlocked) > 0:
		return dryrun.ExitBlocked
	case r.Count(Service.EndsPods) > 0:
		return dryrun.ExitEndsPods
	}
	return 0
}

func (r Report) byKey() map[key]Service {
	services := map[key]Service{}
	for _, s := range r.Services {
		services[s.key()] = s
	}
	return services
}

// plan is one controller's.
type plan struct {
	kind *cluster.Kind
	dryrun.Report
}

func combine(plans []*plan) Report {
	report, services := Report{Blockers: []dryrun.Blocker{}}, map[key]Service{}
	for _, p := range plans {
		report.Blockers, report.Unchecked = union(report.Blockers, p.Blockers), union(report.Unchecked, p.Unchecked)
		for _, part := range p.Services {
			s, ok := services[key{p.kind.Kind, part.Namespace, part.Name}]
			if !ok {
				s = Service{Kind: p.kind.Kind, Service: dryrun.Service{Namespace: part.Namespace, Name: part.Name, Changes: []dryrun.Change{}, Blockers: []dryrun.Blocker{}}}
			}
			s.Changes, s.Blockers = union(s.Changes, part.Changes), union(s.Blockers, part.Blockers)
			if !strings.Contains(s.Held, part.Held) {
				s.Held = strings.TrimPrefix(s.Held+". "+part.Held, ". ")
			}
			services[s.key()] = s
		}
	}
	report.Services = slices.AppendSeq([]Service{}, maps.Values(services))
	slices.SortFunc(report.Services, func(a, b Service) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return report
}

func union[T comparable](all, more []T) []T {
	for _, item := range more {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

// optOuts collects the services that automatic updates leave alone, as the controllers read them.
type optOuts struct{ keys sync.Map }

func (o *optOuts) note(s *cluster.Service) {
	if names.OptedOut(s) {
		o.keys.Store(key{s.Kind.Kind, s.GetNamespace(), s.GetName()}, true)
	}
}

func (o *optOuts) has(k key) bool {
	_, ok := o.keys.Load(k)
	return ok
}
