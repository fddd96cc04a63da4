package driver

import (
	"regexp"
	"strings"

	"github.com/quartet-serving/quartet/shared/llm"
	"github.com/quartet-serving/quartet/shared/names"
)

// These are the endings of children's names. A child with another name is still taken back when its service
// wants it, but is not pruned while it has no owner.
var (
	llmEnding = regexp.MustCompile(`-(kserve(-mn)?(-prefill)?(-role|-rb|-hpa|-keda|-activator)?|kserve-(workload-svc|self-signed-certs|route(-\d+)?|router-scheduler)|` +
		`epp-(sa|role|rb|service)|inference-pool|tokenizer|managed-dra|gateway-(workload|pool|scheduler)|llmisvc(-scheduler)?-\d+)$`)
	// helperEnding follows another child's name in that of a Deployment which keeps old pods or pulls an image,
	// of a second budget, or of an activator's headless Service.
	helperEnding  = regexp.MustCompile(`-(old-[0-9a-f]{6}|pull-[0-9a-f]{8}|quartet|pods)$`)
	classicEnding = regexp.MustCompile(`^(|-transformer|-explainer|-isvc-\d+|(-.+)?-(predictor(-worker|-canary)?|(head|workers)-\d+))(-activator)?$`)
	// pickerLease is followed by a pod-template-hash, or by one of the pickers' own two endings.
	pickerLease = regexp.MustCompile(`^(epp-[^.]+)\.([a-z0-9]+|llm-d\.ai|gateway-api-inference-extension\.sigs\.k8s\.io)$`)
)

func isLLMChildName(service, name string) bool {
	if lease := pickerLease.FindStringSubmatch(name); lease != nil {
		return strings.HasSuffix(lease[1], "-"+names.Child(service, llm.SuffixPool))
	}
	name = helperEnding.ReplaceAllString(name, "")
	ending := llmEnding.FindString(name)
	return ending != "" && name == names.Child(service, ending)
}

func isClassicChildName(service, name string) bool {
	ending, ok := strings.CutPrefix(helperEnding.ReplaceAllString(name, ""), service)
	return ok && classicEnding.MatchString(ending)
}
