// Package names derives the names that must equal KServe's, and holds the annotation keys that
// users set on every kind of service.
package names

import (
	"crypto/md5" //nolint:gosec // The digest only shortens names, which must match those of existing objects.
	"encoding/hex"
	"os"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// StopAnnotation stops a service while it is "true", in any letter case.
	StopAnnotation = "serving.kserve.io/stop"
	// RolloutAnnotation releases a held update each time it takes a new value.
	RolloutAnnotation = "serving.kserve.io/rollout"
	// AutomaticRollout starts the values that updatePolicy Automatic gives to RolloutAnnotation.
	AutomaticRollout = "automatic-"
	// OptOutAnnotation keeps automatic updates from a service while it is "true".
	OptOutAnnotation = "serving.kserve.io/disable-auto-update"
	// Prefix starts the annotations in which Quartet keeps its own records.
	Prefix = "quartet.serving.kserve.io/"
)

// Stopped reports whether a service is asked to stop.
func Stopped(service metav1.Object) bool {
	return strings.EqualFold(service.GetAnnotations()[StopAnnotation], "true")
}

// OptedOut reports whether a service asks to be left out of updatePolicy Automatic and, if it has a
// runtime, that edits to that be held while it is Ready.
func OptedOut(service metav1.Object) bool {
	return service.GetAnnotations()[OptOutAnnotation] == "true"
}

const (
	maxName = 63
	// maxStem is what a shortened name has left beside its digest.
	maxStem = maxName - 2*md5.Size
)

// Child joins a parent's name and a suffix (given with its dash) into at most 63 bytes.
func Child(parent, suffix string) string {
	switch {
	case len(parent)+len(suffix) <= maxName:
		return parent + suffix
	case len(suffix) < maxStem:
		return parent[:maxStem-len(suffix)] + digest(parent) + suffix
	}
	name := parent[:min(len(parent), maxStem)] + digest(parent+suffix) + suffix
	return strings.TrimRightFunc(name[:maxName], func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
}

func digest(text string) string {
	sum := md5.Sum([]byte(text)) //nolint:gosec // See the import.
	return hex.EncodeToString(sum[:])
}

// ServiceHost is the in-cluster DNS name of a Service.
func ServiceHost(name, namespace, clusterDomain string) string {
	return name + "." + namespace + ".svc." + clusterDomain
}

// ClusterDomain is $CLUSTER_DOMAIN, else what the resolver's search list implies, else cluster.local.
var ClusterDomain = sync.OnceValue(func() string {
	if domain := os.Getenv("CLUSTER_DOMAIN"); domain != "" {
		return domain
	}
	// Outside a pod the file may be absent or say nothing of a cluster; the default then applies.
	conf, _ := os.ReadFile("/etc/resolv.conf")
	return domainFromResolver(string(conf))
})

func domainFromResolver(conf string) string {
	for line := range strings.Lines(conf) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0] != "search" {
			continue
		}
		for _, entry := range fields[1:] {
			// The entry of a namespace that is itself called svc comes first.
			if domain, ok := strings.CutPrefix(entry, "svc."); ok && !strings.HasPrefix(domain, "svc.") {
				return strings.TrimSuffix(domain, ".")
			}
		}
	}
	return "cluster.local"
}
