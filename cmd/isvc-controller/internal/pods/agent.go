package pods

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/storage"
)

// words is a command line.
type words []string

func (w *words) add(flag, value string) { *w = append(*w, flag, podspec.Escape(value)) }

func (w *words) addIfSet(flag, value string) {
	if value != "" {
		w.add(flag, value)
	}
}

func number(n *int) string {
	if n == nil {
		return ""
	}
	return strconv.Itoa(*n)
}

// addAgent puts the logging and batching proxy in front of the pod's server.
func (in Input) addAgent(template *corev1.PodTemplateSpec) error {
	c, pod := in.Component, &template.Spec
	if err := cmp.Or(in.Config.Err(config.KeyAgent), in.checkAgent(pod)); err != nil {
		return err
	}
	front := Front(pod)
	var args words
	if c.Batcher != nil {
		args = append(args, "--enable-batcher")
		args.addIfSet("--max-batchsize", number(c.Batcher.MaxBatchSize))
		args.addIfSet("--max-latency", number(c.Batcher.MaxLatency))
	}
	if c.Logger != nil {
		args = append(args, in.loggerArgs(template)...)
	}
	args.add("--component-port", strconv.Itoa(int(firstPort(front))))

	probe := proxiedProbe(front)
	encoded, _ := json.Marshal(probe) // An API type always encodes.
	agent := corev1.Container{
		Name: isvc.AgentContainer, Image: in.Config.Agent.Image, Args: args,
		Env:             []corev1.EnvVar{{Name: "SERVING_READINESS_PROBE", Value: podspec.Escape(string(encoded))}},
		Ports:           []corev1.ContainerPort{{Name: "agent-port", ContainerPort: AgentPort}},
		Resources:       *in.Config.Agent.Resources.DeepCopy(),
		SecurityContext: pod.Containers[0].SecurityContext.DeepCopy(),
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{
			Path: cmp.Or(ptr.Deref(probe.HTTPGet, corev1.HTTPGetAction{}).Path, "/"), Port: intstr.FromInt32(AgentPort),
			HTTPHeaders: []corev1.HTTPHeader{{Name: "K-Network-Probe", Value: "queue"}},
		}}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	if err := restrict(pod, &agent, agentImageName); err != nil {
		return err
	}
	in.agentCredentials().AddTo(pod, &agent)
	if bundle := in.Config.Logger.CABundle; c.Logger != nil && bundle != "" {
		const volume = "agent-ca-bundle"
		agent.VolumeMounts = append(agent.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: "/etc/tls/logger", ReadOnly: true})
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: bundle}, Optional: new(true)},
		}})
	}
	pod.Containers = append(pod.Containers, agent)
	return nil
}

// agentCredentials are the log store's, or else the model's. A mix would send one's key to the other's endpoint.
func (in Input) agentCredentials() storage.Credentials {
	logs, model := in.Storage.Logs, in.Storage.Request.Credentials
	if len(logs.Env)+len(logs.Volumes) == 0 {
		return model
	}
	logs.Volumes, logs.Mounts = slices.Clone(logs.Volumes), slices.Clone(logs.Mounts)
	for i, volume := range logs.Volumes {
		// The download would get the log store's Secret.
		if podspec.HasVolume(&corev1.PodSpec{Volumes: model.Volumes}, volume.Name) {
			logs.Volumes[i].Name, logs.Mounts[i].Name = "logs-"+volume.Name, "logs-"+volume.Name
		}
	}
	return logs
}

// checkAgent rejects what would make the agent exit as it starts.
func (in Input) checkAgent(pod *corev1.PodSpec) error {
	c := in.Component
	if podspec.DeclaresPort(*Front(pod), AgentPort) {
		return isvc.Invalid(c.Path, "declares port %d, which the logger and batcher listen on; move the server to another port", AgentPort)
	}
	if b := c.Batcher; b != nil && (ptr.Deref(b.MaxBatchSize, 1) < 1 || ptr.Deref(b.MaxLatency, 1) < 1) {
		return isvc.Invalid(c.Path.Child("batcher"), "has a maxBatchSize or maxLatency below 1; raise it, or leave it out")
	}
	if c.Logger == nil {
		return nil
	}
	if _, err := time.ParseDuration(cmp.Or(ptr.Deref(c.Logger.BatchInterval, ""), "0")); err != nil {
		return isvc.Invalid(c.Path.Child("logger", "batchInterval"), "is %.40q; write a duration such as 5s", *c.Logger.BatchInterval)
	}
	return in.Config.Err(config.KeyLogger)
}

func (in Input) loggerArgs(template *corev1.PodTemplateSpec) (args words) {
	c, logger, defaults := in.Component, in.Component.Logger, in.Config.Logger
	args.add("--log-url", cmp.Or(ptr.Deref(logger.URL, ""), defaults.DefaultURL))
	args.add("--source-uri", c.Name)
	args.add("--log-mode", cmp.Or(logger.Mode, "all"))
	args.add("--inference-service", in.Service.Name)
	args.add("--namespace", in.Service.Namespace)
	args.add("--endpoint", template.Labels["endpoint"])
	args.add("--component", string(c.Type))
	args.addIfSet("--metadata-headers", strings.Join(logger.MetadataHeaders, ","))
	var pairs []string
	length := 0
	for _, key := range logger.MetadataAnnotations {
		// A key can be listed many times. Past maxWord, checkWords rejects the argument anyway.
		if value, ok := template.Annotations[key]; ok && length <= maxWord {
			pairs, length = append(pairs, key+"="+value), length+len(value)
		}
	}
	args.addIfSet("--metadata-annotations", strings.Join(pairs, ","))
	if store := in.logStore(); store != nil {
		args.addIfSet("--log-store-path", store.Path)
		args.addIfSet("--log-store-format", store.Parameters["format"])
	}
	args.addIfSet("--log-marshaller-url", cmp.Or(ptr.Deref(logger.MarshallerURL, ""), defaults.MarshallerURL))
	if size := cmp.Or(ptr.Deref(logger.BatchSize, 0), int(defaults.BatchSize)); size > 0 {
		args.add("--log-batch-size", strconv.Itoa(size))
	}
	args.addIfSet("--log-batch-interval", cmp.Or(ptr.Deref(logger.BatchInterval, ""), defaults.BatchInterval))
	args.addIfSet("--logger-ca-cert-file", defaults.CACertFile)
	// A switch takes no second word: followed by "false", it would be on.
	return append(args, "--logger-tls-skip-verify="+strconv.FormatBool(defaults.TLSSkipVerify))
}

// logStore returns the object store that the component's logger writes to, or nil.
func (in Input) logStore() *config.LoggerStorage {
	switch logger := in.Component.Logger; {
	case logger == nil:
		return nil
	case logger.Storage == nil:
		return in.Config.Logger.Storage
	default:
		own := logger.Storage
		return &config.LoggerStorage{Path: *own.Path, Parameters: own.Parameters, ServiceAccountName: ptr.Deref(own.ServiceAccountName, "")}
	}
}

// proxiedProbe is the server's probe as the agent can run it: by HTTP or TCP, on a numbered port.
func proxiedProbe(front *corev1.Container) *corev1.Probe {
	probe := front.ReadinessProbe.DeepCopy()
	var port *intstr.IntOrString
	switch {
	case probe != nil && probe.HTTPGet != nil:
		port = &probe.HTTPGet.Port
	case probe != nil && probe.TCPSocket != nil:
		port = &probe.TCPSocket.Port
	default:
		return tcpProbe(front)
	}
	for _, declared := range front.Ports {
		if port.Type == intstr.String && port.StrVal == declared.Name {
			*port = intstr.FromInt32(declared.ContainerPort)
		}
	}
	return probe
}
