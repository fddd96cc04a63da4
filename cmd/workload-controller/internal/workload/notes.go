package workload

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/quartet-serving/quartet/internal/metakeys"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/storage"
)

// noteUnreadKeys names the labels and annotations that look like settings and are none.
func (r renderer) noteUnreadKeys() {
	for _, note := range metakeys.LLM.Unread(field.NewPath("metadata"), r.Service.Labels, r.Service.Annotations, r.Config.Credentials.StorageSecretNameAnnotation) {
		r.ignore("%s", note)
	}
}

// noteProbeSchemes names the probes that speak HTTPS to a server that speaks HTTP, or the reverse.
func (r renderer) noteProbeSchemes(s side) {
	pod := s.pods()[0]
	server := podspec.Container(pod.Containers, llm.MainContainer)
	// Flags that cannot be seen here may give the server a certificate of the user's.
	if hasHiddenArgs(server) || hasFlag(&corev1.Container{Args: server.Args, Env: server.Env}, "--config") {
		return
	}
	serves := corev1.URISchemeHTTP
	if hasFlag(server, "-ssl-cert") || hasFlag(server, "-tls-cert") {
		serves = corev1.URISchemeHTTPS
	}
	var wrong []string
	for i, probe := range []*corev1.Probe{server.StartupProbe, server.LivenessProbe, server.ReadinessProbe} {
		if probe != nil && probe.HTTPGet != nil && probe.HTTPGet.Scheme != "" && probe.HTTPGet.Scheme != serves {
			wrong = append(wrong, []string{"startupProbe", "livenessProbe", "readinessProbe"}[i])
		}
	}
	probes := strings.Join(wrong, " and ") + " of container " + llm.MainContainer + " in spec." + s.field("template")
	switch tls := r.Config.Ingress.EnableLLMInferenceServiceTLS; {
	case len(wrong) == 0:
	case serves == corev1.URISchemeHTTPS:
		r.ignore("the %s cannot pass with scheme HTTP, because the server has TLS on (see ingress.enableLLMInferenceServiceTLS); set the scheme to HTTPS", probes)
	case tls:
		r.ignore("the %s cannot pass with scheme HTTPS, because its command gives the server no certificate; pass --ssl-certfile, or set the scheme to HTTP", probes)
	default:
		r.ignore("the %s cannot pass with scheme HTTPS, because TLS is off; remove the scheme, or set ingress.enableLLMInferenceServiceTLS in ConfigMap %s/%s",
			probes, r.Config.SystemNamespace, config.Name)
	}
}

// noteIncompletePreset names a config that replaces the server's preset, and was written as if it were merged with it.
func (r renderer) noteIncompletePreset(s side) {
	for _, preset := range r.Service.Replacements {
		_, suffix, _ := strings.Cut(preset.Name, "config-llm-")
		forServer := strings.HasSuffix(suffix, "template") || strings.HasSuffix(suffix, "-parallel")
		if !forServer || strings.HasPrefix(suffix, "prefill-") != s.prefill {
			continue
		}
		server := podspec.Container(s.pods()[0].Containers, llm.MainContainer)
		var lacks []string
		if len(server.Command) == 0 && !hasFlag(server, storage.ModelPath) {
			lacks = append(lacks, "no command that loads the model")
		}
		if server.ReadinessProbe == nil && server.StartupProbe == nil {
			lacks = append(lacks, "no probe, so its pods count as ready before they can answer")
		}
		if len(lacks) > 0 {
			r.ignore("LLMInferenceServiceConfig %s/%s replaces the whole built-in preset, and leaves the model server with %s; complete it, "+
				"or delete it and set images.llmServer in ConfigMap %s/%s to change only the image",
				preset.Namespace, preset.Name, strings.Join(lacks, " and "), r.Config.SystemNamespace, config.Name)
		}
	}
}
