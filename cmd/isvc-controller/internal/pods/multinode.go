package pods

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/isvc"
	"github.com/quartet-serving/quartet/cmd/isvc-controller/internal/runtimes"
	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/config"
	"github.com/quartet-serving/quartet/shared/problem"
	"github.com/quartet-serving/quartet/shared/storage"
)

// InvalidGPUAllocation is the reason when the nodes' GPUs cannot hold the model's shards.
const InvalidGPUAllocation = "InvalidGPUAllocation"

const (
	nvidiaGPU          = corev1.ResourceName("nvidia.com/gpu")
	gpuTypesAnnotation = "serving.kserve.io/gpu-resource-types"
	// nodeCountEnv has KServe's name, whether or not the runtime uses Ray.
	nodeCountEnv = "RAY_NODE_COUNT"

	// The annotations in a runtime's spec that say how its nodes work together.
	backendAnnotation   = "multinode/executor-backend"
	identicalAnnotation = "multinode/identical-nodes"
)

// layout is how a model's shards are spread.
type layout struct{ nodes, headGPUs, workerGPUs int64 }

// rayLayout spreads total shards, given the GPUs that head and worker request. Zero means no request.
func rayLayout(total, head, worker int64) layout {
	switch {
	case worker == 0:
		head = max(head, 1)
		return layout{1 + max(total-head, 0), head, 1}
	case head >= total || worker >= total:
		return layout{1, total, 0}
	}
	nodes := (total + worker - 1) / worker
	return layout{nodes, cmp.Or(head, total-worker*(nodes-1)), worker}
}

// evenLayout gives every node the same number of shards: the most that divides total and exceeds no request.
func evenLayout(total, head, worker int64) layout {
	each := min(cmp.Or(head, worker, 1), cmp.Or(worker, head, 1), total)
	for total%each != 0 {
		each--
	}
	return layout{total / each, each, each}
}

// identicalNodes reports whether every node runs the same server, as under vLLM's --nnodes.
func (in Input) identicalNodes() bool {
	return in.Runtime.Spec.Annotations[identicalAnnotation] == "true"
}

// inheritFromHead puts the head's args and env before the worker's.
func inheritFromHead(worker, head *corev1.Container) {
	inherited := slices.DeleteFunc(head.DeepCopy().Env, func(env corev1.EnvVar) bool { return podspec.Env(worker.Env, env.Name) != nil })
	worker.Args, worker.Env = slices.Concat(head.Args, worker.Args), slices.Concat(inherited, worker.Env)
	worker.EnvFrom = slices.Concat(head.DeepCopy().EnvFrom, worker.EnvFrom)
}

func (in Input) addWorker(w *Workloads) error {
	c, base := in.Component, in.Runtime.Spec.WorkerSpec.DeepCopy()
	if err := in.checkSharedStorage(); err != nil {
		return err
	}
	own := c.Worker.PodSpec.DeepCopy()
	for _, containers := range [][]corev1.Container{base.Containers, own.Containers} {
		for i := range containers {
			containers[i].Name = isvc.WorkerContainer
		}
	}
	pod, err := in.mergePod(base.ServingRuntimePodSpec, own)
	if err != nil {
		return err
	}
	if len(pod.Containers) == 0 || pod.Containers[0].Image == "" {
		return problem.New(runtimes.Unusable, "%s has no worker container with an image; add one to its workerSpec", in.Runtime)
	}
	w.Worker = in.withPod(in.deployment(c.WorkerName(), base.Labels, base.Annotations), pod)
	if strategy := &w.Worker.Spec.Strategy; strategy.Type != appsv1.RecreateDeploymentStrategyType {
		// The new head is ready only once all of its workers have joined.
		strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("100%")), MaxUnavailable: new(intstr.FromString("0%"))}
	}

	head, worker := &w.Main.Spec.Template.Spec.Containers[0], &w.Worker.Spec.Template.Spec.Containers[0]
	if in.identicalNodes() {
		inheritFromHead(worker, head)
	}
	pipeline := *cmp.Or(c.Worker.PipelineParallelSize, base.PipelineParallelSize, new(1))
	tensor := *cmp.Or(c.Worker.TensorParallelSize, base.TensorParallelSize, new(1))
	lowered, err := in.allocate(head, worker, int64(pipeline), int64(tensor))
	if err != nil {
		return err
	}
	// Only now is it known that the nodes have GPUs. A worker of another version could not join the head.
	head.Image, worker.Image = in.image(head), in.image(worker)
	w.Ignored = slices.Concat(w.Ignored, lowered, in.ignoredVersion(worker))
	podspec.SetEnv(&head.Env, "MODEL_NAME", in.Service.Name)
	podspec.SetEnv(&head.Env, "MODEL_DIR", storage.ModelPath)
	podspec.SetEnv(&worker.Env, nameEnv, in.Service.Name)
	podspec.SetEnv(&worker.Env, "ISVC_NAME", in.Service.Name)
	w.SetGeneration(strconv.FormatInt(in.Service.Generation, 10))
	w.SizeWorkers()
	return nil
}

func (in Input) checkSharedStorage() error {
	sources := in.Storage.Request.Sources
	shared := func(s storage.Source) bool {
		scheme, _, _ := strings.Cut(s.URI, "://")
		return slices.Contains([]string{storage.SchemePVC, storage.SchemeOCI, storage.SchemeOCINative}, scheme)
	}
	if len(sources) == 0 || slices.ContainsFunc(sources, func(s storage.Source) bool { return !shared(s) }) {
		return isvc.Invalid(in.Component.ModelPath.Child("storageUri"), "must give every node the same files; use a pvc:// or oci:// URI with workerSpec")
	}
	return nil
}

// allocate gives head and worker their GPUs, and says which requests it had to lower.
func (in Input) allocate(head, worker *corev1.Container, pipeline, tensor int64) (lowered []string, _ error) {
	headType, headErr := in.gpuType(head)
	workerType, workerErr := in.gpuType(worker)
	if err := cmp.Or(headErr, workerErr); err != nil {
		return nil, err
	}
	headType, workerType = cmp.Or(headType, workerType, nvidiaGPU), cmp.Or(workerType, headType, nvidiaGPU)
	headGPUs, workerGPUs := count(head.Resources.Requests, headType), count(worker.Resources.Requests, workerType)
	var plan layout
	switch {
	case in.Runtime.Spec.Annotations[backendAnnotation] == "mp":
		plan = layout{pipeline, tensor, tensor}
	case in.identicalNodes():
		// As in any pod, a limit alone is also the request.
		headGPUs, workerGPUs = cmp.Or(headGPUs, count(head.Resources.Limits, headType)), cmp.Or(workerGPUs, count(worker.Resources.Limits, workerType))
		plan = evenLayout(pipeline*tensor, headGPUs, workerGPUs)
		if most := max(headGPUs, workerGPUs); most > plan.headGPUs {
			lowered = []string{fmt.Sprintf("%s requests %d GPUs for a node, but each node gets %d, since %s needs the model's %d GPUs spread evenly over the nodes",
				in.Component.Path, most, plan.headGPUs, in.Runtime, pipeline*tensor)}
		}
	default:
		plan = rayLayout(pipeline*tensor, headGPUs, workerGPUs)
	}
	if total := plan.headGPUs + plan.workerGPUs*(plan.nodes-1); total < pipeline*tensor {
		return nil, problem.New(InvalidGPUAllocation, "%s needs %d GPUs, but a head with %d and %d workers with %d each have %d; raise the GPU request of %s, or leave it out",
			in.Component.Path.Child("workerSpec"), pipeline*tensor, plan.headGPUs, plan.nodes-1, plan.workerGPUs, total, in.Component.ModelPath)
	}
	assign := func(c *corev1.Container, name corev1.ResourceName, gpus int64) {
		for _, list := range []*corev1.ResourceList{&c.Resources.Requests, &c.Resources.Limits} {
			if *list == nil {
				*list = corev1.ResourceList{}
			}
			(*list)[name] = *resource.NewQuantity(gpus, resource.DecimalSI)
		}
		podspec.SetEnv(&c.Env, "PIPELINE_PARALLEL_SIZE", strconv.FormatInt(pipeline, 10))
		podspec.SetEnv(&c.Env, "TENSOR_PARALLEL_SIZE", strconv.FormatInt(tensor, 10))
		podspec.SetEnv(&c.Env, nodeCountEnv, strconv.FormatInt(plan.nodes, 10))
		podspec.SetEnv(&c.Env, "REQUEST_GPU_COUNT", strconv.FormatInt(gpus, 10))
	}
	assign(head, headType, plan.headGPUs)
	assign(worker, workerType, plan.workerGPUs)
	return lowered, nil
}

func count(list corev1.ResourceList, name corev1.ResourceName) int64 {
	return max(list.Name(name, resource.DecimalSI).Value(), 0)
}

// gpuType returns the resource that counts a node's accelerators, or nothing if the container names none.
func (in Input) gpuType(c *corev1.Container) (corev1.ResourceName, error) {
	if err := in.Config.Err(config.KeyMultiNode); err != nil {
		return "", err
	}
	var extra []string
	if text, set := in.Annotations()[gpuTypesAnnotation]; set {
		if json.Unmarshal([]byte(text), &extra) != nil || len(extra) == 0 || slices.Contains(extra, "") {
			return "", problem.New(problem.InvalidSpec, `annotation %s is %.80q; write a JSON list such as ["example.com/gpu"]`, gpuTypesAnnotation, text)
		}
	}
	named := slices.Concat(slices.Sorted(maps.Keys(c.Resources.Limits)), slices.Sorted(maps.Keys(c.Resources.Requests)))
	plain := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceStorage, corev1.ResourceEphemeralStorage}
	others := slices.DeleteFunc(named, func(name corev1.ResourceName) bool {
		return slices.Contains(plain, name) || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
	})
	// A limit of zero says which GPU is not meant. Devices beside a GPU, such as network cards, are left as they are.
	if wanted := slices.DeleteFunc(slices.Clone(others), func(name corev1.ResourceName) bool {
		return count(c.Resources.Limits, name)+count(c.Resources.Requests, name) == 0
	}); len(wanted) > 0 {
		others = wanted
	}
	builtIn := []string{string(nvidiaGPU), "amd.com/gpu", "intel.com/gpu", "habana.ai/gaudi"}
	for _, known := range [][]string{builtIn, slices.Concat(in.Config.MultiNode.CustomGPUResourceTypeList, extra)} {
		if i := slices.IndexFunc(others, func(name corev1.ResourceName) bool { return slices.Contains(known, string(name)) }); i >= 0 {
			return others[i], nil
		}
	}
	if len(others) > 0 {
		return "", isvc.Invalid(in.Component.Path, "gives %s the resource %s, which is not a known type of GPU; list it in the annotation %s, or request a GPU beside it",
			c.Name, others[0], gpuTypesAnnotation)
	}
	return "", nil
}

// PeerServices names the Services by which the nodes of one generation of a predictor find each other.
func PeerServices(predictor, generation string) (head, workers string) {
	stem := strings.TrimSuffix(predictor, "-predictor")
	return stem + "-head-" + generation, stem + "-workers-" + generation
}

// SetGeneration says which generation the nodes of a multi-node predictor belong to.
func (w *Workloads) SetGeneration(generation string) {
	for _, d := range w.All() {
		d.Labels[isvc.GenerationLabel], d.Spec.Template.Labels[isvc.GenerationLabel] = generation, generation
	}
	head, workers := PeerServices(w.Main.Name, generation)
	worker := &w.Worker.Spec.Template.Spec.Containers[0]
	podspec.SetEnv(&worker.Env, "HEAD_SVC", head)
	podspec.SetEnv(&worker.Env, "WORKER_SVC", workers)
}

// SizeWorkers gives the worker Deployment as many replicas as its template expects peers.
func (w *Workloads) SizeWorkers() {
	if env := podspec.Env(w.Worker.Spec.Template.Spec.Containers[0].Env, nodeCountEnv); env != nil {
		if nodes, err := strconv.ParseInt(env.Value, 10, 32); err == nil {
			w.Worker.Spec.Replicas = new(int32(max(nodes-1, 0)))
		}
	}
}
