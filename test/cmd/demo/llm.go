package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/stack"
)

const (
	example = "llm/cpu.yaml"
	// service is the name of the example's service, and of its model.
	service   = "chat"
	namespace = metav1.NamespaceDefault
	patience  = 5 * time.Minute
)

func (d *demo) languageModel(ctx context.Context) error {
	d.Stage("Serving %s", d.stack.Model)
	manifest, err := stack.Example(example)
	if err != nil {
		return err
	}
	d.Step("$ kubectl apply -f examples/%s", example)
	if err := stack.Apply(ctx, d.cluster, namespace, strings.ReplaceAll(manifest, stack.PreferredModel, d.stack.Model)); err != nil {
		return err
	}
	curl, err := d.ask(ctx, "The capital of France is")
	if err != nil {
		return err
	}
	d.stack.Suggest("Ask the model", d.cluster.Script("enter")+" "+curl)

	d.Stage("Stopping it")
	if err := d.kubectl(ctx, "annotate", "llmisvc", service, fixture.StopAnnotation+"=true"); err != nil {
		return err
	}
	if err := d.await(ctx, "the pods and the route to go", observation.stopped); err != nil {
		return err
	}
	if err := d.showObjects(ctx); err != nil {
		return err
	}

	d.Stage("Resuming it")
	if err := d.kubectl(ctx, "annotate", "llmisvc", service, fixture.StopAnnotation+"-"); err != nil {
		return err
	}
	_, err = d.ask(ctx, "A string quartet is made up of")
	return err
}

func (d *demo) showObjects(ctx context.Context) error {
	return d.kubectl(ctx, "get", "llmisvc,pods,httproutes")
}

// ask waits for the service to be Ready, and prints a completion from its status.url. It returns the
// curl command that does the same.
func (d *demo) ask(ctx context.Context, prompt string) (curl string, err error) {
	var url string
	if err := d.await(ctx, "the service to be Ready", func(o observation) bool {
		url = o.url
		return o.ready.Status == metav1.ConditionTrue
	}); err != nil {
		return "", err
	}
	if err := d.showObjects(ctx); err != nil {
		return "", err
	}

	request := stack.Completion{Model: service, Prompt: prompt, MaxTokens: 24}
	body, err := json.Marshal(request)
	if err != nil {
		return "", fmt.Errorf("encoding the request: %w", err)
	}
	curl = fmt.Sprintf("curl %s/v1/completions -H 'Content-Type: application/json' -d %s", url, shellescape.Quote(string(body)))
	d.Step("$ %s", curl)
	// The gateway learns of a ready pod a moment after Kubernetes does.
	return curl, d.cluster.Await(ctx, "a completion", patience, func(ctx context.Context) error {
		text, err := request.Send(ctx, d.cluster.HTTPClient(), url)
		if err == nil {
			d.Step("The model says:\n\n            %s%s\n", prompt, strings.ReplaceAll(text, "\n", " "))
		}
		return err
	})
}

// await prints each change of the service until done says so.
func (d *demo) await(ctx context.Context, what string, done func(observation) bool) error {
	var last string
	return d.cluster.Await(ctx, what, patience, func(ctx context.Context) error {
		seen, err := d.observe(ctx)
		if err != nil {
			return err
		}
		if now := seen.String(); now != last {
			d.Step("%s", now)
			last = now
		}
		if !done(seen) {
			return errors.New(last + ": " + seen.ready.Message)
		}
		return nil
	})
}

// observation is the state of the service and its children at one moment.
type observation struct {
	ready  metav1.Condition
	url    string
	pods   []corev1.Pod
	routes int
}

func (d *demo) observe(ctx context.Context) (observation, error) {
	object := fixture.LLMInferenceService.Named(namespace, service)
	var pods corev1.PodList
	var routes unstructured.UnstructuredList
	routes.SetGroupVersionKind(fixture.HTTPRoute.Named("", "").GroupVersionKind())
	var decoded struct {
		Status struct {
			URL        string             `json:"url"`
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if err := errors.Join(
		d.client.Get(ctx, client.ObjectKeyFromObject(object), object),
		d.client.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{"app.kubernetes.io/name": service}),
		d.client.List(ctx, &routes, client.InNamespace(namespace), client.MatchingLabels{"app.kubernetes.io/name": service}),
		runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &decoded),
	); err != nil {
		return observation{}, fmt.Errorf("reading the service: %w", err)
	}
	seen := observation{
		ready: metav1.Condition{Status: metav1.ConditionUnknown},
		url:   decoded.Status.URL, pods: pods.Items, routes: len(routes.Items),
	}
	if ready := meta.FindStatusCondition(decoded.Status.Conditions, "Ready"); ready != nil {
		seen.ready = *ready
	}
	return seen, nil
}

func (o observation) stopped() bool {
	return o.ready.Reason == "Stopped" && len(o.pods) == 0 && o.routes == 0
}

func (o observation) String() string {
	pod, route := "no pod", "no route"
	if len(o.pods) > 0 {
		pod = "pod " + activity(o.pods[0])
	}
	if o.routes > 0 {
		route = "route in place"
	}
	return strings.TrimSpace(fmt.Sprintf("%s, %s, Ready=%s %s", pod, route, o.ready.Status, o.ready.Reason))
}

func activity(pod corev1.Pod) string {
	switch initializers, servers := pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses; {
	case pod.DeletionTimestamp != nil:
		return "draining"
	case len(servers) > 0 && servers[0].Ready:
		return "serving"
	case len(servers) > 0 && servers[0].State.Running != nil:
		return "loading the model"
	case len(initializers) > 0 && initializers[0].State.Waiting == nil:
		return "downloading the model"
	default:
		return "starting"
	}
}
