package scheduler

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/llmstatus"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/status"
)

const tokenizerPort = "render-http"

// tokenizerError marks a failure that TokenizerReady reports.
type tokenizerError struct{ error }

func (e tokenizerError) Unwrap() error { return e.error }

func inTokenizer(err error) error {
	if err == nil {
		return nil
	}
	return tokenizerError{err}
}

// tokenizer renders the tokenizer's Deployment, or nil if none runs.
func (r *rendering) tokenizer() (*appsv1.Deployment, error) {
	if !r.Service.Tokenizer {
		return nil, nil
	}
	d, err := r.blocked(llm.SuffixTokenizer, llm.ComponentTokenizer)
	if d == nil && err == nil {
		d, err = r.newTokenizer()
	}
	if err != nil {
		return nil, err
	}
	r.pin(d, r.Service.PodInputs(templatePaths(d), r.Service.SecretInputs()),
		r.Service.TenantInputs("router.scheduler.tokenizer.template", "router.scheduler.template.serviceAccountName"), r.modelInputs())
	return d, nil
}

func (r *rendering) newTokenizer() (*appsv1.Deployment, error) {
	pod := r.tokenizerPod()
	if err := r.completePod(tokenizerField, pod); err != nil {
		return nil, err
	}
	if _, ok := namedPort(pod, tokenizerPort); !ok {
		return nil, problem.New(problem.InvalidSpec, "%s has no port named %s, where the scheduler would reach it; name one so", tokenizerField, tokenizerPort)
	}
	if err := r.attachModel(llm.ComponentTokenizer, pod, llm.MainContainer); err != nil {
		return nil, err
	}
	main := podspec.Container(pod.Containers, llm.MainContainer)
	if _, secured := wordsOf(main).Value("ssl-certfile"); secured && !probedByHTTPS(main) {
		r.warn("the tokenizer has TLS on, but the scheduler calls it without, because it follows the readinessProbe in %s; make that an httpGet with scheme HTTPS", tokenizerField)
	}
	return r.deployment(llm.SuffixTokenizer, llm.ComponentTokenizer, pod), nil
}

// unlessItWaits returns nil for a first tokenizer that the picker does not use, because its update is held.
func (r *rendering) unlessItWaits(tokenizer, picker *appsv1.Deployment) *appsv1.Deployment {
	if tokenizer == nil || !r.pins[picker.Name].held() || r.usesTokenizer(picker) {
		return tokenizer
	}
	if children.Get[appsv1.Deployment](r.live, tokenizer.Name) != nil || status.Find(r.Service.Status.Conditions, llmstatus.TokenizerReady) != nil {
		return tokenizer
	}
	delete(r.pins, tokenizer.Name)
	r.tokenizerWaits = true
	return nil
}

// retainedTokenizer returns a live one that is no longer wanted, if the picker has an earlier template that sends to it.
func (r *rendering) retainedTokenizer(picker *appsv1.Deployment) *appsv1.Deployment {
	if pin := r.pins[picker.Name]; pin.blocked != nil || (pin.held() && r.usesTokenizer(picker)) {
		return children.Get[appsv1.Deployment](r.live, r.Service.Child(llm.SuffixTokenizer))
	}
	return nil
}

func (r *rendering) usesTokenizer(picker *appsv1.Deployment) bool {
	line := commandLine(&picker.Spec.Template.Spec)
	return slices.ContainsFunc(slices.Concat(line.Command, line.Args), func(word string) bool {
		return strings.Contains(word, "://"+r.Service.Child(llm.SuffixTokenizer)+"."+picker.Namespace+".svc")
	})
}

// tokenizerURL takes the scheme from the probe, which must speak what the server does.
func tokenizerURL(tokenizer *appsv1.Deployment, clusterDomain string) string {
	if tokenizer == nil {
		return ""
	}
	scheme, pod := "http", &tokenizer.Spec.Template.Spec
	if main := podspec.Container(pod.Containers, llm.MainContainer); main != nil && probedByHTTPS(main) {
		scheme = "https"
	}
	port, _ := namedPort(pod, tokenizerPort)
	return fmt.Sprintf("%s://%s:%d", scheme, names.ServiceHost(tokenizer.Name, tokenizer.Namespace, clusterDomain), port.ContainerPort)
}

func probedByHTTPS(c *corev1.Container) bool {
	return c.ReadinessProbe != nil && c.ReadinessProbe.HTTPGet != nil && c.ReadinessProbe.HTTPGet.Scheme == corev1.URISchemeHTTPS
}
