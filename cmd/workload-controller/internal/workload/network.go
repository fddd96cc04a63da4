package workload

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/quartet-serving/quartet/cmd/workload-controller/internal/certs"
	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/shared/children"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
)

var secrets = children.Define(&corev1.Secret{}, children.Rules[*corev1.Secret]{
	Replace: func(live, want *corev1.Secret) bool { return live.Type != want.Type },
})

func (r renderer) liveService() *corev1.Service {
	return children.Get[corev1.Service](r.Children, r.Service.Child(llm.SuffixWorkloadService))
}

func (r renderer) service() *corev1.Service {
	primary := r.plan.workloads[0]
	meta := llm.ChildMeta(r.Service, llm.SuffixWorkloadService, llm.ComponentWorkload)
	meta.Labels = labels.Merge(ownkeys.Without(primary.Labels, identityLabels...), meta.Labels)
	meta.Annotations = ownkeys.Without(primary.Annotations, controlAnnotations...)

	selector := labels.Merge(llm.BaseLabels(r.Service.Name), map[string]string{llm.LabelServing: llm.Serving})
	pods := primary.rollout.Labels
	if pods[llm.LabelService] != "" {
		delete(selector, llm.LabelName)
		selector[llm.LabelService] = r.Service.Name
	} else {
		// KServe let spec.labels replace the name in the pods that it made.
		selector[llm.LabelName] = cmp.Or(pods[llm.LabelName], r.Service.Name)
	}
	// Prefill pods serve too, but only the decode pods' sidecars.
	if hasPrefill := len(r.plan.workloads) > 1 || len(r.workloadsOfSide(true)) > 0; hasPrefill && pods[llm.LabelRole] != "" {
		selector[llm.LabelRole] = pods[llm.LabelRole]
	}
	return &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
		Type:     corev1.ServiceTypeClusterIP,
		Selector: selector,
		Ports: []corev1.ServicePort{{
			Name: r.plan.scheme, AppProtocol: &r.plan.scheme, Protocol: corev1.ProtocolTCP, Port: llm.Port, TargetPort: intstr.FromInt32(llm.Port),
		}},
	}}
}

// secret exists with TLS off too, so that turning it on changes no pod's volumes.
func (r renderer) secret() *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: llm.ChildMeta(r.Service, llm.SuffixCertificates, llm.ComponentWorkload),
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: {}, corev1.TLSPrivateKeyKey: {}},
	}
}

func (r renderer) certificate() certs.Request {
	req := certs.Request{
		Service: r.Service.Namespace + "/" + r.Service.Name, RenewalAnnotations: r.Config.Scheduler.ExpirationAnnotations,
		Hosts: []string{"localhost"}, Addresses: []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})},
	}
	services := []string{r.Service.Child(llm.SuffixWorkloadService)}
	if r.Picker != "" {
		services = append(services, r.Picker)
	}
	if r.Service.Tokenizer {
		services = append(services, r.Service.Child(llm.SuffixTokenizer))
	}
	for _, name := range services {
		req.Hosts = append(req.Hosts, name+"."+r.Service.Namespace+".svc", names.ServiceHost(name, r.Service.Namespace, r.Config.Environment.ClusterDomain))
	}
	// New pods need their addresses before they get requests.
	if r.plan.scheme == schemeHTTPS || (r.askedOffer().Scheme == schemeHTTPS && !r.plan.workloads[0].held()) {
		req.Addresses = append(req.Addresses, r.addresses()...)
	}
	return req
}

// addresses are those by which the picker and the sidecars reach the pods. A pod with none yet needs none.
func (r renderer) addresses() []netip.Addr {
	var ips []string
	if live := r.liveService(); live != nil {
		ips = slices.Clone(live.Spec.ClusterIPs)
	}
	for _, pod := range r.Pods {
		ips = append(ips, pod.Status.PodIP)
		for _, ip := range pod.Status.PodIPs {
			ips = append(ips, ip.IP)
		}
	}
	var addresses []netip.Addr
	for _, ip := range ips {
		if address, err := netip.ParseAddr(ip); err == nil {
			addresses = append(addresses, address)
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}
