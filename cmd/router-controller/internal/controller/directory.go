package controller

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/cmd/router-controller/internal/group"
	"github.com/quartet-serving/quartet/internal/enqueue"
	"github.com/quartet-serving/quartet/shared/api/v1alpha2"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/watch"
)

// The indexes of services.
const (
	byGroup   = "group"
	byModel   = "model"
	byGateway = "gateway"
)

var serviceIndexes = map[string]client.IndexerFunc{
	byGroup: func(obj client.Object) []string {
		if name := group.StoredClaim(obj.(*unstructured.Unstructured)).Group; name != "" {
			return []string{name}
		}
		return nil
	},
	byModel:   func(obj client.Object) []string { return group.RoutedModels(obj.(*unstructured.Unstructured)) },
	byGateway: func(obj client.Object) []string { return group.Gateways(obj.(*unstructured.Unstructured)) },
}

// directory is the cache of services. It finds a service's neighbours, and enqueues those that a change concerns.
type directory struct{ *watch.Cache }

// find returns the cache's own objects, which must not be changed. Nothing is indexed under "".
func (d directory) find(ctx context.Context, namespace, index, value string) ([]unstructured.Unstructured, error) {
	if value == "" {
		return nil, nil
	}
	list := watch.UnstructuredList(v1alpha2.ServiceKind)
	if err := d.List(ctx, list, client.InNamespace(namespace), client.MatchingFields{index: value}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list LLMInferenceServices by %s: %w", index, err)
	}
	return list.Items, nil
}

func (d directory) members(ctx context.Context, namespace, name string) ([]group.Member, error) {
	services, err := d.find(ctx, namespace, byGroup, name)
	return membersOf(services), err
}

func membersOf(services []unstructured.Unstructured) []group.Member {
	members := make([]group.Member, len(services))
	for i := range services {
		members[i] = group.MemberOf(&services[i])
	}
	return members
}

// neighbours are the other services that bear on one service's route.
type neighbours struct {
	members []group.Member
	rivals  []group.Rival
}

func (d directory) neighbours(ctx context.Context, s *llm.Service) (neighbours, error) {
	if !hasRoute(s) {
		return neighbours{}, nil
	}
	claim := group.ClaimOf(s)
	members, err := d.members(ctx, s.Namespace, claim.Group)
	if err != nil {
		return neighbours{}, err
	}
	n := neighbours{members: members}
	for _, model := range claim.Models {
		others, err := d.find(ctx, s.Namespace, byModel, model)
		if err != nil {
			return neighbours{}, err
		}
		for _, other := range others {
			name := other.GetName()
			if name != s.Name && !slices.ContainsFunc(members, func(m group.Member) bool { return m.Name == name }) {
				n.rivals = append(n.rivals, group.Rival{Service: name, Model: model})
			}
		}
	}
	return n, nil
}

// enqueueNeighbours treats a service that comes or goes as a change from or to an empty one.
func (d directory) enqueueNeighbours() handler.EventHandler {
	none := watch.Unstructured(v1alpha2.ServiceKind)
	changed := func(ctx context.Context, queue watch.Queue, subject, old, updated client.Object) {
		for _, request := range d.concerned(ctx, subject, old.(*unstructured.Unstructured), updated.(*unstructured.Unstructured)) {
			queue.Add(request)
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, queue watch.Queue) {
			// At the start every service is in the queue anyway.
			if !e.IsInInitialList {
				changed(ctx, queue, e.Object, none, e.Object)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue watch.Queue) {
			changed(ctx, queue, e.ObjectNew, e.ObjectOld, e.ObjectNew)
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue watch.Queue) {
			changed(ctx, queue, e.Object, e.Object, none)
		},
	}
}

func (d directory) concerned(ctx context.Context, subject client.Object, old, updated *unstructured.Unstructured) []reconcile.Request {
	var requests []reconcile.Request
	add := func(index string, values []string, wanted func(*unstructured.Unstructured) bool) {
		other := func(s *unstructured.Unstructured) bool { return s.GetName() != subject.GetName() && wanted(s) }
		for _, value := range values {
			if value != "" {
				requests = append(requests, enqueue.Services(ctx, d.Cache, other, client.InNamespace(subject.GetNamespace()), client.MatchingFields{index: value})...)
			}
		}
	}
	before, after := group.StoredClaim(old).Group, group.StoredClaim(updated).Group
	if before != "" || after != "" {
		moved := !reflect.DeepEqual(group.MemberOf(old), group.MemberOf(updated))
		if moved {
			// Its own route has a share for it only while it is ready.
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(subject)})
		}
		// A member that is being deleted waits for the others' routes, which change just before their status.
		rerouted := !reflect.DeepEqual(group.Published(old), group.Published(updated))
		add(byGroup, []string{before, after}, func(s *unstructured.Unstructured) bool { return moved || (rerouted && s.GetDeletionTimestamp() != nil) })
	}
	if were, are := group.RoutedModels(old), group.RoutedModels(updated); before != after || !slices.Equal(were, are) {
		add(byModel, slices.Concat(were, are), func(s *unstructured.Unstructured) bool { return group.Concerns(s, subject.GetName()) })
	}
	return requests
}

// behindFront returns the services on the Gateway that a Service stands before.
func (d directory) behindFront(ctx context.Context, front client.Object) []reconcile.Request {
	gateway := front.GetNamespace() + "/" + front.GetLabels()[gatewayv1.GatewayNameLabelKey]
	return enqueue.Services(ctx, d.Cache, enqueue.All, client.MatchingFields{byGateway: gateway})
}
