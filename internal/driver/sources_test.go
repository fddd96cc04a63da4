package driver

import (
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/quartet-serving/quartet/shared/pool"
	"github.com/quartet-serving/quartet/shared/watch"
)

func TestWhichUpdatesOfAChildAreUrgent(t *testing.T) {
	deployment := func(conditionType appsv1.DeploymentConditionType, is corev1.ConditionStatus, replicas int32) client.Object {
		return &appsv1.Deployment{Status: appsv1.DeploymentStatus{Replicas: replicas, Conditions: []appsv1.DeploymentCondition{{Type: conditionType, Status: is}}}}
	}
	route := func(accepted ...metav1.ConditionStatus) client.Object {
		r := &gatewayv1.HTTPRoute{}
		for _, is := range accepted {
			r.Status.Parents = append(r.Status.Parents, gatewayv1.RouteParentStatus{Conditions: []metav1.Condition{{Type: "Accepted", Status: is}}})
		}
		return r
	}
	rejectedMirror := &pool.Mirror{}
	must(t, json.Unmarshal([]byte(`{"status": {"parent": [{"conditions": [{"type": "Accepted", "status": "False"}]}]}}`), rejectedMirror))
	up, down := deployment("Available", "True", 1), deployment("Available", "False", 1)
	nothing, own, model := awaited{}, awaited{ownPods: true}, awaited{modelPods: true}
	for name, tc := range map[string]struct {
		needs      awaited
		old, child client.Object
		wait       time.Duration
	}{
		"a workload loses its pods":                 {nothing, up, down, 0},
		"a workload becomes available":              {own, down, up, 0},
		"a picker is available before its model":    {model, down, up, mergeWindow},
		"a picker is lost before its model is up":   {model, up, down, 0},
		"only the counts change":                    {nothing, up, deployment("Available", "True", 2), mergeWindow},
		"a workload starts":                         {own, &appsv1.Deployment{}, down, mergeWindow},
		"pods cannot be created":                    {own, down, deployment("ReplicaFailure", "True", 0), 0},
		"a route is accepted after the pods are up": {nothing, route(), route("True"), 0},
		"a route is accepted while they start":      {own, route(), route("True"), startWindow},
		"the older pool is rejected":                {own, &pool.Mirror{}, rejectedMirror, 0},
		"one of two gateways rejects it":            {own, route("True", "True"), route("False", "True"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			same(t, "wait", tc.wait, waitFor(tc.old, tc.child, func() awaited { return tc.needs }))
		})
	}
}

type countingQueue struct {
	watch.Queue
	added chan string
}

func (q countingQueue) Add(req reconcile.Request) { q.added <- req.Name }

func TestDelayedRequestsMergeAndAReconcileCancelsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		request := func(name string) reconcile.Request {
			return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
		}
		var delays Delays
		queue := countingQueue{added: make(chan string, 10)}
		delays.Add(queue, request("merged"), startWindow)
		for _, name := range []string{"merged", "cancelled", "merged"} {
			delays.Add(queue, request(name), mergeWindow)
		}
		delays.Cancel(request("cancelled"))
		start := time.Now()
		same(t, "request", "merged", <-queue.added)
		same(t, "delay", mergeWindow, time.Since(start))
		time.Sleep(startWindow)
		synctest.Wait()
		same(t, "other requests", 0, len(queue.added))
	})
}
