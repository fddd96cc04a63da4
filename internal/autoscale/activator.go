package autoscale

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quartet-serving/quartet/internal/activation"
	"github.com/quartet-serving/quartet/internal/ownkeys"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/api"
	"github.com/quartet-serving/quartet/shared/names"
	"github.com/quartet-serving/quartet/shared/pin"
)

const (
	tlsDir = "/var/run/kserve/tls"
	// firstOwnPort is where the search for free ports for the probes and the metrics starts.
	firstOwnPort = 18081
	// graceSeconds bounds an answer that is under way when its activator is replaced.
	graceSeconds = 3600
	// deadlineSeconds is how soon status says that an activator does not become ready.
	deadlineSeconds = 120
)

// meshKeys are the labels and annotations that put a pod in a service mesh. The activator must be in the model's.
var meshKeys = []string{"sidecar.istio.io/inject", "istio.io/rev", "istio.io/dataplane-mode", "linkerd.io/inject"}

func (p *planner) selector() map[string]string { return map[string]string{activation.Label: p.Name} }

func (p *planner) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: p.Name, Namespace: p.owner.Stored.GetNamespace(), Labels: labels.Merge(p.Labels, p.selector())}
}

func (p *planner) lease(orders activation.Orders) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{ObjectMeta: p.meta()}
	lease.Annotations = map[string]string{activation.OrdersKey: activation.Encode(orders)}
	return lease
}

// access lets the activator write its Lease, and nothing else.
func (p *planner) access() []client.Object {
	read := []string{"list", "watch"}
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: p.meta()},
		&rbacv1.Role{ObjectMeta: p.meta(), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, ResourceNames: []string{p.Name}, Verbs: append(read, "patch")},
			{APIGroups: []string{api.Group}, Resources: []string{p.owner.Resource}, ResourceNames: []string{p.owner.Stored.GetName()}, Verbs: read},
			{APIGroups: []string{discoveryv1.GroupName}, Resources: []string{"endpointslices"}, Verbs: read},
		}},
		&rbacv1.RoleBinding{
			ObjectMeta: p.meta(),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: p.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: p.Name, Namespace: p.owner.Stored.GetNamespace()}},
		},
	}
}

func (p *planner) podsServiceName() string { return names.Child(p.Name, "-pods") }

// podsService lists the model's pods, whatever the public Service selects.
func (p *planner) podsService() *corev1.Service {
	service := &corev1.Service{ObjectMeta: p.meta(), Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: labels.Merge(p.Selector, p.Own)}}
	service.Name = p.podsServiceName()
	for i, port := range p.Ports {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: activation.PortName(i), Port: port})
	}
	return service
}

// deployment pins the activator's template like a model's. The pool's labels come and go outside the pin.
func (p *planner) deployment(member bool) (*appsv1.Deployment, pin.Outcome) {
	// With two, one can be evicted. A limit on each pod's requests can be kept only by one.
	replicas := int32(2)
	if p.Settings != nil && p.Settings.Limit > 0 {
		replicas = 1
	}
	model := podspec.Serving(p.want)
	want := &appsv1.Deployment{ObjectMeta: p.meta(), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: p.selector()}, Template: p.template(model),
		RevisionHistoryLimit: new(int32(1)), ProgressDeadlineSeconds: new(int32(deadlineSeconds)),
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{
			MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromString("100%")),
		}},
	}}
	leavePool := func(d *appsv1.Deployment) {
		maps.DeleteFunc(d.Spec.Template.Labels, func(key, _ string) bool { return p.Pool[key] != "" && p.Labels[key] == "" })
	}
	live := p.state.deployment.DeepCopy()
	if live != nil {
		leavePool(live)
	}
	outcome := pin.Deployment(want, live, pin.Inputs{
		Hash:    pin.HashInputs(p.Ports, p.Service, p.Pool, p.TLSSecret, p.ServerName, mesh(model.Labels), mesh(model.Annotations), pullSecretNames(model)),
		Rollout: p.owner.Stored.GetAnnotations()[names.RolloutAnnotation], Proven: p.state.Orders.Proven,
	})
	leavePool(want)
	if member {
		want.Spec.Template.Labels = labels.Merge(want.Spec.Template.Labels, p.Pool)
	}
	return want, outcome
}

// mistakenForModel says if a rule that keeps the model's pods apart also selects the activator's, which have some of their labels.
func (p *planner) mistakenForModel() []string {
	pod := podspec.Serving(p.want).Spec
	// A rule with matchLabelKeys usually selects one ReplicaSet.
	var selectors []*metav1.LabelSelector
	if pod.Affinity != nil && pod.Affinity.PodAntiAffinity != nil {
		for _, term := range pod.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			if len(term.MatchLabelKeys) == 0 && (len(term.Namespaces) == 0 || slices.Contains(term.Namespaces, p.owner.Stored.GetNamespace())) {
				selectors = append(selectors, term.LabelSelector)
			}
		}
	}
	for _, constraint := range pod.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule && len(constraint.MatchLabelKeys) == 0 {
			selectors = append(selectors, constraint.LabelSelector)
		}
	}
	for _, written := range selectors {
		if selector, err := metav1.LabelSelectorAsSelector(written); err == nil && selector.Matches(labels.Merge(p.meta().Labels, p.Pool)) {
			return []string{fmt.Sprintf("an anti-affinity or a spread constraint of %s also counts its activator's pods, which can keep it from being scheduled; "+
				"add {key: %s, operator: DoesNotExist} to its matchExpressions", p.Workload, activation.Label)}
		}
	}
	return nil
}

func mesh(from map[string]string) map[string]string { return ownkeys.Pick(from, meshKeys) }

func pullSecretNames(model *corev1.PodTemplateSpec) (secrets []string) {
	for _, ref := range model.Spec.ImagePullSecrets {
		secrets = append(secrets, ref.Name)
	}
	return secrets
}

// template takes none of the model's tolerations, or the activator would keep an idle GPU node from being removed.
func (p *planner) template(model *corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	pod := corev1.PodSpec{
		ServiceAccountName: p.Name, EnableServiceLinks: new(false), TerminationGracePeriodSeconds: new(int64(graceSeconds)),
		Containers:      []corev1.Container{p.container()},
		SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
		TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
			TopologyKey: corev1.LabelHostname, MaxSkew: 1, WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector: &metav1.LabelSelector{MatchLabels: p.selector()},
		}},
	}
	secrets := slices.Concat(pullSecretNames(model), strings.Fields(p.owner.PullSecrets))
	slices.Sort(secrets)
	for _, name := range slices.Compact(secrets) {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	if slices.ContainsFunc(p.Ports, func(port int32) bool { return port < 1024 }) {
		pod.SecurityContext.Sysctls = []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"}}
	}
	if p.TLSSecret != "" {
		// The Secret also holds the authority's key, which the activator has no use for.
		var items []corev1.KeyToPath
		for _, key := range []string{"ca.crt", corev1.TLSCertKey, corev1.TLSPrivateKeyKey} {
			items = append(items, corev1.KeyToPath{Key: key, Path: key})
		}
		pod.Volumes = []corev1.Volume{{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: p.TLSSecret, Items: items}}}}
		server := &pod.Containers[0]
		server.VolumeMounts = []corev1.VolumeMount{{Name: "tls", MountPath: tlsDir, ReadOnly: true}}
		server.Args = append(server.Args, "--tls-dir="+tlsDir, "--tls-server-name="+p.ServerName)
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(mesh(model.Labels), p.meta().Labels), Annotations: mesh(model.Annotations)}, Spec: pod,
	}
}

// container listens on the model's own ports, because a Service and a pool name one port for all their pods.
func (p *planner) container() corev1.Container {
	probePort := int32(firstOwnPort)
	for slices.Contains(p.Ports, probePort) || slices.Contains(p.Ports, probePort+1) {
		probePort++
	}
	probe := func(path string, period, failures int32) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(probePort)}},
			PeriodSeconds: period, TimeoutSeconds: 10, FailureThreshold: failures,
		}
	}
	c := corev1.Container{
		Name: "activator", Image: p.owner.Image, ImagePullPolicy: corev1.PullIfNotPresent,
		Args: []string{
			"activator", "--namespace=" + p.owner.Stored.GetNamespace(), "--owner=" + p.owner.Resource + "/" + p.owner.Stored.GetName(),
			"--name=" + p.Name, "--pods-service=" + p.podsServiceName(), "--public-service=" + p.Service,
			fmt.Sprint("--health-probe-bind-address=:", probePort), fmt.Sprint("--metrics-bind-address=:", probePort+1),
		},
		Env:            []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: "100MiB"}},
		Ports:          []corev1.ContainerPort{{Name: "metrics", ContainerPort: probePort + 1}},
		ReadinessProbe: probe("/readyz", 1, 3), LivenessProbe: probe("/healthz", 20, 3),
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("192Mi")},
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	for _, port := range p.Ports {
		c.Args = append(c.Args, fmt.Sprint("--listen=:", port))
		c.Ports = append(c.Ports, corev1.ContainerPort{ContainerPort: port})
	}
	return c
}
