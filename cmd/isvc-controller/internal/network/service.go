// Package network renders how requests reach a service: its Services, its hosts, and its Ingress or
// HTTPRoutes. All of it is pure.
package network

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/pods"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/names"
)

const (
	httpPort = 80
	h2c      = "kubernetes.io/h2c"
)

// Service returns a component's Service. Pod is the pinned one, since that is what listens.
func Service(c *isvc.Component, meta metav1.ObjectMeta, pod *corev1.PodSpec, cfg *config.Config) (*corev1.Service, error) {
	if err := cfg.Err(config.KeyService); err != nil {
		return nil, err
	}
	ports, err := Ports(c, pod)
	if err != nil {
		return nil, err
	}
	service := &corev1.Service{ObjectMeta: *meta.DeepCopy(), Spec: corev1.ServiceSpec{Selector: isvc.Selector(c.Name), Ports: ports}}
	if cfg.Service.ServiceClusterIPNone {
		service.Spec.ClusterIP = corev1.ClusterIPNone
	}
	return service, nil
}

// Ports returns those of a Service that leads to a pod.
func Ports(c *isvc.Component, pod *corev1.PodSpec) ([]corev1.ServicePort, error) {
	ports, err := servicePorts(c, pods.Front(pod).Ports)
	if err != nil {
		return nil, err
	}
	// An edit that adds the agent may be waiting for an input.
	if c.HasAgent() && podspec.Container(pod.Containers, isvc.AgentContainer) != nil {
		ports[0].TargetPort = intstr.FromInt32(pods.AgentPort)
	}
	if relay := podspec.Container(pod.Containers, pods.RelayContainer); relay != nil && len(relay.Ports) > 0 {
		ports[0].TargetPort = intstr.FromInt32(relay.Ports[0].ContainerPort)
	}
	return ports, nil
}

// Placeholder stands in for a Service that is absent and cannot be rendered. It is not written.
func Placeholder(name, namespace string) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace}}
}

// IsPlaceholder reports whether Placeholder made a Service. Every other has a port.
func IsPlaceholder(s *corev1.Service) bool { return len(s.Spec.Ports) == 0 }

func servicePorts(c *isvc.Component, declared []corev1.ContainerPort) ([]corev1.ServicePort, error) {
	if len(declared) == 0 {
		return []corev1.ServicePort{{Name: c.Name, Port: httpPort, TargetPort: intstr.FromInt32(pods.DefaultPort), Protocol: corev1.ProtocolTCP}}, nil
	}
	var ports []corev1.ServicePort
	for i, d := range declared {
		port := corev1.ServicePort{Name: d.Name, Port: d.ContainerPort, TargetPort: intstr.FromInt32(d.ContainerPort), Protocol: cmp.Or(d.Protocol, corev1.ProtocolTCP)}
		if i == 0 {
			port.Port = httpPort
		}
		if pods.IsGRPC(d) {
			port.AppProtocol = new(h2c)
		}
		if d.Name == "" && len(declared) > 1 {
			port.Name = fmt.Sprintf("%s-%d", strings.ToLower(string(port.Protocol)), d.ContainerPort)
		}
		if slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return p.Port == port.Port && p.Protocol == port.Protocol }) {
			return nil, isvc.Invalid(c.Path, "declares ports that would both be port %d of its Service, where the first is always %d; list port %d first, and each port once",
				port.Port, httpPort, httpPort)
		}
		ports = append(ports, port)
	}
	return ports, nil
}

// PeerServices returns the headless Services of a multi-node predictor, for one generation of its pods.
func PeerServices(c *isvc.Component, meta metav1.ObjectMeta, generation string) []*corev1.Service {
	peer := func(name, role, of string) *corev1.Service {
		service := &corev1.Service{ObjectMeta: *meta.DeepCopy(), Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone,
			// Nodes must find each other in order to become ready.
			PublishNotReadyAddresses: true,
			Selector:                 labels.Merge(isvc.Selector(of), map[string]string{isvc.GenerationLabel: generation}),
		}}
		service.Name, service.Labels["multinode/role"] = name, role
		return service
	}
	headName, workersName := pods.PeerServices(c.Name, generation)
	return []*corev1.Service{peer(headName, "head", c.Name), peer(workersName, "worker", c.WorkerName())}
}

// PredictorHost is how other components call a Service. A headless one does not map port 80.
func PredictorHost(predictor *corev1.Service) string {
	host := predictor.Name + "." + predictor.Namespace
	if Headless(predictor) {
		return host + ":" + predictor.Spec.Ports[0].TargetPort.String()
	}
	return host
}

func address(entry *corev1.Service, clusterDomain string) string {
	url := "http://" + names.ServiceHost(entry.Name, entry.Namespace, clusterDomain)
	if !Headless(entry) {
		return url
	}
	if _, plain := portsByKind(entry); plain != nil {
		return url + ":" + plain.TargetPort.String()
	}
	return fmt.Sprintf("%s:%d", url, pods.DefaultPort)
}

// Headless reports whether a Service has no cluster IP.
func Headless(s *corev1.Service) bool { return s.Spec.ClusterIP == corev1.ClusterIPNone }

// portsByKind returns the first gRPC port and the first other one. It goes by protocol, since the
// default port has the Service's name, which may happen to hold "grpc".
func portsByKind(s *corev1.Service) (grpc, plain *corev1.ServicePort) {
	for i := range s.Spec.Ports {
		if port := &s.Spec.Ports[i]; port.AppProtocol != nil {
			grpc = cmp.Or(grpc, port)
		} else {
			plain = cmp.Or(plain, port)
		}
	}
	return grpc, plain
}
