//go:build soak

package soak_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quartet-serving/quartet/test/fixture"
	"github.com/quartet-serving/quartet/test/soak/audit"
)

// The inputs in each tenant's namespace. The config and the runtime share a name.
const (
	teamConfig   = "team"
	hubSecret    = "hub"
	bucketSecret = "bucket"
)

const secretAnnotation = "serving.kserve.io/storageSecretName"

// service is one name in the fleet, under which services come and go.
type service struct {
	audit.Key
	// wish is what the tenant wants, and sent what the API server has been told.
	wish, sent wish
	// uid is that of the service that sent describes, or empty while there is none.
	uid        types.UID
	generation int64
	// restore is nil unless one is underway.
	restore *restore
}

// wish describes one service. Its manifest and its goal follow from it, by the documentation.
type wish struct {
	// life counts the services that have had the name. deletion is set once this one is to go.
	life     int
	deletion metav1.DeletionPropagation

	// restores counts the times that the service is to be deleted and restored, and childrenLost says how.
	restores     int
	childrenLost bool

	// shared is whether it names its namespace's config or runtime, and secret whether it names a Secret.
	stopped, shared, secret bool
	flaw                    flaw
	mutation                mutation
	// stamp numbers the changes that deploy tools have made to its metadata.
	stamp int
	// edition numbers the edits of the model's pods, and helperEdition those of the scheduler's or the transformer's.
	edition, helperEdition int
	release                int
	replicas               int32

	// For an LLMInferenceService.
	multiNode, prefill           bool
	route, scheduler, standby    bool
	grouped                      bool
	weight                       int
	pinned, retired, gatewayIsV1 bool

	// For an InferenceService.
	transformer, private, fixedCount bool
}

func (s *service) isLLM() bool { return s.Kind == fixture.LLMInferenceService }

// newWish goes on counting edits, since a new service takes over those children of its namesake that are still there.
func (s *service) newWish(random *rand.Rand) wish {
	percent := func(n int) bool { return random.IntN(100) < n }
	last := s.wish
	w := wish{
		life: last.life + 1, edition: last.edition + 1, helperEdition: last.helperEdition + 1, release: last.release,
		replicas: 1, weight: 1, shared: percent(30), secret: percent(50),
	}
	if !s.isLLM() {
		w.transformer, w.private, w.fixedCount = percent(25), percent(15), percent(40)
		return w
	}
	w.multiNode, w.grouped, w.scheduler = percent(20), percent(40), percent(70)
	w.prefill, w.route = percent(20) && !w.multiNode, percent(80) || w.grouped
	return w
}

// pod is a pod spec with one container, in YAML.
func pod(container, edition string, number int, f flaw) string {
	return fmt.Sprintf("{containers: [{%s, %s}]}", container, containerFields(edition, number, f))
}

func containerFields(edition string, number int, f flaw) string {
	list := fmt.Sprintf(`{name: %s%s, value: "%d"}`, audit.EditionPrefix, edition, number)
	if f.name != "" {
		list += fmt.Sprintf(", {name: %s, value: %s}", audit.FlawVariable, f.name)
	}
	return "env: [" + list + "], " + f.fields
}

func (s *service) manifest(w wish) *unstructured.Unstructured {
	b := fixture.New(s.Kind, s.Namespace, s.Name)
	if s.isLLM() {
		w.describeLLM(b)
	} else {
		w.describeClassic(b)
	}
	if w.stopped {
		b.Stopped()
	}
	if w.release > 0 {
		b.Annotation("serving.kserve.io/rollout", strconv.Itoa(w.release))
	}
	if w.stamp > 0 {
		stamp := strconv.Itoa(w.stamp)
		b.Label("helm.sh/chart", "models-"+stamp).Label("app.kubernetes.io/version", stamp).Label("kustomize.toolkit.fluxcd.io/name", "apps-"+stamp).
			Label("velero.io/restore-name", "restore-"+stamp).Annotation("argocd.argoproj.io/tracking-id", "app-"+stamp).
			Annotation("kubernetes.io/change-cause", "change "+stamp)
	}
	return b.Obj()
}

func (w wish) describeLLM(b *fixture.Builder) {
	model := pod("name: main", audit.ModelEdition, w.edition, w.flaw)
	b.Model(fixture.ModelURI).Spec("{replicas: %d, template: %s}", w.replicas, model)
	if w.multiNode {
		b.Spec("{parallelism: {pipeline: 2}, worker: %s}", model)
	}
	if w.prefill {
		b.Spec("prefill: {template: %s}", model)
	}
	if w.flaw.consent {
		b.Spec("rolloutStrategy: {maxUnavailable: 1}")
	}
	if w.flaw.consent && w.prefill {
		b.Spec("prefill: {rolloutStrategy: {maxUnavailable: 1}}")
	}
	if w.secret {
		b.Annotation(secretAnnotation, hubSecret)
	}
	if w.shared {
		b.BaseRefs(teamConfig)
	}
	if w.route {
		b.Route()
	}
	if w.grouped {
		b.Spec("{model: {name: chat}, router: {route: {group: chat, weight: %d}}}", w.weight)
	}
	if w.scheduler {
		b.Spec("router: {scheduler: {replicas: %d, template: %s}}", w.pickers(), pod("name: main", "HELPER", w.helperEdition, flaw{}))
	}
	if w.pinned {
		b.Annotation("serving.kserve.io/inference-pool-migrated", "v1")
	}
	if w.retired {
		b.Annotation("serving.kserve.io/inference-pool-mirror", "retire")
	}
}

func (w wish) describeClassic(b *fixture.Builder) {
	b.Spec(`predictor: {minReplicas: %d, model: {modelFormat: {name: sklearn}, storageUri: "s3://models/iris", %s}}`,
		w.replicas, containerFields(audit.ModelEdition, w.edition, w.flaw))
	if w.flaw.consent {
		b.Spec("predictor: {deploymentStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}}")
	}
	if w.secret {
		b.Annotation(secretAnnotation, bucketSecret)
	}
	if w.shared {
		b.Spec("predictor: {model: {runtime: %s}}", teamConfig)
	}
	if w.transformer {
		b.Spec("transformer: %s", pod("image: example.com/transformer", "HELPER", w.helperEdition, flaw{}))
	}
	if w.private {
		b.Label("networking.kserve.io/visibility", "cluster-local")
	}
	if w.fixedCount {
		b.Annotation("serving.kserve.io/autoscalerClass", "none")
	}
}

func (w wish) pickers() int32 {
	if w.standby {
		return 2
	}
	return 1
}

func (s *service) child(kind fixture.Kind, suffix string) audit.Key {
	return audit.Key{Kind: kind, Namespace: s.Namespace, Name: s.Name + suffix}
}

// workloads returns those that a wish calls for. team is the edition of the namespace's config.
func (s *service) workloads(w wish, team int) map[audit.Key]audit.WorkloadGoal {
	all := map[audit.Key]audit.WorkloadGoal{}
	add := func(wanted bool, kind fixture.Kind, suffix string, goal audit.WorkloadGoal) {
		if wanted && !w.stopped {
			all[s.child(kind, suffix)] = goal
		}
	}
	model, helper := map[string]int{audit.ModelEdition: w.edition}, map[string]int{"HELPER": w.helperEdition}
	main := audit.WorkloadGoal{Replicas: w.replicas, Editions: maps.Clone(model)}
	if w.shared {
		main.Editions["TEAM"] = team
	}
	if !s.isLLM() {
		if !w.fixedCount {
			main.Replicas = 0
		}
		if !w.shared {
			main.Repository = runtimeImage
		}
		add(true, fixture.Deployment, "-predictor", main)
		add(w.transformer, fixture.Deployment, "-transformer", audit.WorkloadGoal{Editions: helper})
		return all
	}
	if !w.multiNode && !w.prefill {
		main.Repository = serverImage
	}
	add(!w.multiNode, fixture.Deployment, "-kserve", main)
	add(w.multiNode, fixture.LeaderWorkerSet, "-kserve-mn", main)
	add(w.prefill, fixture.Deployment, "-kserve-prefill", audit.WorkloadGoal{Replicas: 1, Editions: model})
	add(w.scheduler, fixture.Deployment, "-kserve-router-scheduler", audit.WorkloadGoal{Replicas: w.pickers(), Editions: helper, Repository: pickerImage})
	return all
}

// goal needs the cluster only for what chance may have decided: whether the service and its peers have
// migrated, and which picker it runs.
func (r *run) goal(s *service, cluster audit.Cluster) audit.Goal {
	w := s.sent
	goal := audit.Goal{
		Key: s.Key, UID: s.uid, Generation: s.generation, Failure: w.flaw.outcome, Stopped: w.stopped, Release: w.release, Images: r.platform.images(),
		Workloads: s.workloads(w, r.teams[s.Namespace]), OnV1: w.scheduler && (w.pinned || w.gatewayIsV1),
	}
	switch {
	case w.stopped:
	case s.isLLM():
		retiring := w.retired && audit.Condition(cluster[s.Key], "PoolMigrated").Status == metav1.ConditionTrue
		goal.MirrorInUse = retiring && cluster.Routed(s.child(fixture.InferencePoolV1Alpha2, "-inference-pool"))
		goal.Children = append(s.llmChildren(!retiring || goal.MirrorInUse), s.pickerLeases(cluster)...)
	default:
		goal.Children = s.classicChildren(r.platform.gatewayAPI)
	}
	goal.Children = slices.AppendSeq(goal.Children, maps.Keys(goal.Workloads))
	for key, workload := range goal.Workloads {
		// No autoscaler runs, so a count that it would decide stays as it was.
		live, _ := audit.WorkloadOf(cluster[key])
		if _, isModel := workload.Editions[audit.ModelEdition]; isModel && (live.Replicas > 1 || (workload.Replicas == 0 && w.replicas > 1)) {
			goal.Children = append(goal.Children, audit.Key{Kind: fixture.PodDisruptionBudget, Namespace: key.Namespace, Name: key.Name})
		}
	}
	return goal
}

func (s *service) llmChildren(mirrored bool) []audit.Key {
	w := s.sent
	children := []audit.Key{s.child(fixture.Service, "-kserve-workload-svc"), s.child(fixture.Secret, "-kserve-self-signed-certs")}
	add := func(wanted bool, more ...audit.Key) {
		if wanted {
			children = append(children, more...)
		}
	}
	add(w.multiNode, s.child(fixture.ServiceAccount, "-kserve-mn"))
	add(w.prefill, s.child(fixture.ServiceAccount, "-kserve"), s.child(fixture.Role, "-kserve-role"), s.child(fixture.RoleBinding, "-kserve-rb"))
	add(w.route, s.child(fixture.HTTPRoute, "-kserve-route"))
	add(w.scheduler, s.child(fixture.InferencePool, "-inference-pool"), s.child(fixture.Service, "-epp-service"),
		s.child(fixture.ServiceAccount, "-epp-sa"), s.child(fixture.Role, "-epp-role"), s.child(fixture.RoleBinding, "-epp-rb"))
	add(w.scheduler && mirrored, s.child(fixture.InferencePoolV1Alpha2, "-inference-pool"))
	return children
}

// pickerLeases depend on the image. The preset's picker uses one of two fixed names. The stock picker,
// which a scheduler gets if it is edited while the preset is lost, uses one for each ReplicaSet.
func (s *service) pickerLeases(cluster audit.Cluster) (leases []audit.Key) {
	if !s.sent.scheduler || !s.sent.standby {
		return nil
	}
	suffixes := sets.New[string]()
	for key, obj := range cluster {
		pod, isPod := obj.(*corev1.Pod)
		switch {
		case !isPod || key.Namespace != s.Namespace || !strings.HasPrefix(key.Name, s.Name+"-kserve-router-scheduler-"):
		case strings.HasPrefix(pod.Spec.Containers[0].Image, pickerImage):
			suffixes.Insert("llm-d.ai", "gateway-api-inference-extension.sigs.k8s.io")
		default:
			suffixes.Insert(pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
		}
	}
	for suffix := range suffixes {
		leases = append(leases, audit.Key{Kind: fixture.Lease, Namespace: s.Namespace, Name: fmt.Sprintf("epp-%s-%s-inference-pool.%s", s.Namespace, s.Name, suffix)})
	}
	return leases
}

func (s *service) classicChildren(gatewayAPI bool) (children []audit.Key) {
	w, components := s.sent, []string{"-predictor"}
	if w.transformer {
		components = append(components, "-transformer")
	}
	for _, suffix := range components {
		children = append(children, s.child(fixture.Service, suffix))
		if !w.fixedCount {
			children = append(children, s.child(fixture.HorizontalPodAutoscaler, suffix))
		}
		if gatewayAPI && !w.private {
			children = append(children, s.child(fixture.HTTPRoute, suffix))
		}
	}
	switch {
	case w.private:
		return children
	case gatewayAPI:
		return append(children, s.child(fixture.HTTPRoute, ""))
	}
	return append(children, s.child(fixture.Ingress, ""))
}
