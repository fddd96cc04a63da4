package network

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/expand"
	"github.com/quartet-serving/quartet/shared/problem"
)

// InvalidHost is the reason when a template of the ConfigMap gives this service no valid host or path.
const InvalidHost = reasons.InvalidHost

func (t Topology) expand(text, name string) (string, error) {
	return expand.New(struct {
		Name, Namespace, IngressDomain string
		Labels, Annotations            map[string]string
	}{name, t.Service.Namespace, t.Config.Ingress.IngressDomain, t.Service.Labels, t.Service.Annotations}, expand.Options{MissingIsEmpty: true}).String(text)
}

// host renders the domain template for a name. A host that is routed is shortened to fit if it must.
func (t Topology) host(name string, routed bool) (string, error) {
	host, err := t.expand(t.Config.Ingress.DomainTemplate, name)
	if err != nil {
		return "", problem.New(InvalidHost, "ingress.domainTemplate in the ConfigMap: %v", err)
	}
	if routed {
		host = shorten(host)
	}
	if !validHost(host) {
		return "", problem.New(InvalidHost, "ingress.domainTemplate in the ConfigMap gives %.300q, which is not a host name; "+
			"fix the template, or the labels and annotations that it reads", host)
	}
	return host, nil
}

func shorten(host string) string {
	labels := strings.Split(host, ".")
	for i, label := range labels {
		if len(label) > validation.DNS1123LabelMaxLength {
			// Tenants share the domain, so the digest is long enough that none can aim at another's.
			sum := sha256.Sum256([]byte(label))
			labels[i] = fmt.Sprintf("%s-%x", strings.TrimRight(label[:46], "-"), sum[:8])
		}
	}
	return strings.Join(labels, ".")
}

func validHost(host string) bool {
	labels := strings.Split(host, ".")
	return len(labels) > 1 && len(validation.IsDNS1123Subdomain(host)) == 0 &&
		!slices.ContainsFunc(labels, func(label string) bool { return len(label) > validation.DNS1123LabelMaxLength })
}

// withExtraHosts adds the same host in each of the additional domains.
func (t Topology) withExtraHosts(host string) []string {
	hosts := []string{host}
	stem, ok := strings.CutSuffix(host, t.Config.Ingress.IngressDomain)
	for _, domain := range t.Config.Ingress.AdditionalIngressDomains {
		if extra := stem + domain; ok && validHost(extra) && !slices.Contains(hosts, extra) {
			hosts = append(hosts, extra)
		}
	}
	return hosts
}

// sharedPath renders the path template, without a trailing slash.
func (t Topology) sharedPath() (string, error) {
	text, err := t.expand(t.Config.Ingress.PathTemplate, t.Service.Name)
	if err != nil {
		return "", problem.New(InvalidHost, "ingress.pathTemplate in the ConfigMap: %v", err)
	}
	path := strings.TrimRight(text, "/")
	if parsed, err := url.Parse(path); err != nil || !strings.HasPrefix(path, "/") || parsed.EscapedPath() != path || strings.Contains(path, "//") {
		return "", problem.New(InvalidHost, "ingress.pathTemplate in the ConfigMap gives %.300q; make it give a path such as /serving/team/model", text)
	}
	return path, nil
}
