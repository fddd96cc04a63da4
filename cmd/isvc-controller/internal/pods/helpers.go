package pods

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/api/v1beta1"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/storage"
)

// The flags that tell a transformer or an explainer what it serves, and whom it calls.
const (
	ModelNameFlag     = "--model_name"
	PredictorHostFlag = "--predictor_host"
)

// helperPod renders a transformer or an explainer: a server that calls the predictor.
func (in Input) helperPod() (*corev1.PodSpec, error) {
	c := in.Component
	pod := c.Pod.DeepCopy()
	var port int32
	if c.ART == nil {
		port = helperPort(&pod.Containers[0])
	} else {
		port = helperPort(&c.ART.Container)
	}
	flags := [][2]string{{ModelNameFlag, in.Service.Name}, {PredictorHostFlag, in.PredictorHost}, {httpPortFlag, strconv.Itoa(int(port))}}
	if c.ContainerConcurrency != nil {
		flags = append(flags, [2]string{"--workers", strconv.FormatInt(*c.ContainerConcurrency, 10)})
	}
	if c.ART == nil {
		server := &pod.Containers[0]
		server.Args = append(server.Args, missingFlags(server.Args, flags)...)
	} else {
		if err := in.Config.Err(config.KeyExplainers); err != nil {
			return nil, err
		}
		pod.Containers = []corev1.Container{in.artContainer(flags)}
		if err := restrict(pod, &pod.Containers[0], artImageName); err != nil {
			return nil, err
		}
	}
	defaultResources(&pod.Containers[0], in.Config.InferenceService.Resources)
	if c.Type == v1beta1.TransformerComponent {
		podspec.SetEnv(&pod.Containers[0].Env, nameEnv, in.Service.Name)
	}
	return pod, nil
}

func (in Input) artContainer(flags [][2]string) corev1.Container {
	art, stock := in.Component.ART, in.Config.Explainers.ART
	if len(in.Storage.Request.Sources) > 0 {
		flags = append(flags, [2]string{"--storage_uri", storage.ModelPath})
	}
	flags = append(flags, [2]string{"--adversary_type", cmp.Or(art.Type, "SquareAttack")})
	for _, key := range slices.Sorted(maps.Keys(art.Config)) {
		flags = append(flags, [2]string{"--" + key, art.Config[key]})
	}
	server := *art.Container.DeepCopy()
	server.Name = isvc.ServerContainer
	server.Image = cmp.Or(server.Image, stock.Image+":"+cmp.Or(ptr.Deref(art.RuntimeVersion, ""), stock.DefaultImageVersion))
	server.Args = append(missingFlags(server.Args, flags), server.Args...)
	return server
}

// missingFlags returns, as words, the flags that args lack.
func missingFlags(args []string, flags [][2]string) (words []string) {
	for _, flag := range flags {
		if !hasFlag(args, flag[0]) {
			words = append(words, flag[:]...)
		}
	}
	return words
}

// hasFlag matches by prefix, as KServe does. An exact match would change the pods of existing services.
func hasFlag(args []string, flag string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, flag) })
}

// FlagValue returns what a pod's server is given for a flag, or the empty string.
func FlagValue(pod *corev1.PodSpec, flag string) string {
	return lastFlagValue(Front(pod).Args, flag)
}
