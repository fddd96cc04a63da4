package slots

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

var leasesResource = coordinationv1.Resource("leases")

// server stores Leases in memory, so that hours of elections can run on a fake clock. client-go's
// fake would not do, since it checks no resourceVersion.
type server struct {
	mu      sync.Mutex
	leases  map[string]*coordinationv1.Lease
	version int
}

// link is one replica's connection to a server.
type link struct {
	coordinationclient.LeaseInterface
	*server
	cut      atomic.Bool
	requests atomic.Int64
}

func (l *link) Leases(string) coordinationclient.LeaseInterface { return l }

func (l *link) do(ctx context.Context, request func() error) error {
	l.requests.Add(1)
	time.Sleep(10 * time.Millisecond)
	if l.cut.Load() || ctx.Err() != nil {
		return errors.New("no answer")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return request()
}

func (s *server) check(name string, version *string) error {
	switch stored := s.leases[name]; {
	case stored == nil:
		return apierrors.NewNotFound(leasesResource, name)
	case version != nil && *version != stored.ResourceVersion:
		return apierrors.NewConflict(leasesResource, name, errors.New("changed"))
	}
	return nil
}

func (s *server) store(lease *coordinationv1.Lease, created metav1.Time) {
	s.version++
	lease.ResourceVersion, lease.CreationTimestamp = strconv.Itoa(s.version), created
	s.leases[lease.Name] = lease.DeepCopy()
}

func (l *link) Get(ctx context.Context, name string, _ metav1.GetOptions) (lease *coordinationv1.Lease, err error) {
	err = l.do(ctx, func() error {
		lease = l.leases[name].DeepCopy()
		return l.check(name, nil)
	})
	return lease, err
}

func (l *link) List(ctx context.Context, _ metav1.ListOptions) (*coordinationv1.LeaseList, error) {
	list := &coordinationv1.LeaseList{}
	return list, l.do(ctx, func() error {
		for _, lease := range l.leases {
			list.Items = append(list.Items, *lease.DeepCopy())
		}
		return nil
	})
}

func (l *link) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	lease = lease.DeepCopy()
	return lease, l.do(ctx, func() error {
		if l.leases[lease.Name] != nil {
			return apierrors.NewAlreadyExists(leasesResource, lease.Name)
		}
		l.store(lease, metav1.Now().Rfc3339Copy())
		return nil
	})
}

func (l *link) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	lease = lease.DeepCopy()
	return lease, l.do(ctx, func() error {
		err := l.check(lease.Name, &lease.ResourceVersion)
		if err == nil {
			l.store(lease, l.leases[lease.Name].CreationTimestamp)
		}
		return err
	})
}

func (l *link) Delete(ctx context.Context, name string, opts metav1.DeleteOptions) error {
	return l.do(ctx, func() error {
		var version *string
		if opts.Preconditions != nil {
			version = opts.Preconditions.ResourceVersion
		}
		err := l.check(name, version)
		if err == nil {
			delete(l.leases, name)
		}
		return err
	})
}
