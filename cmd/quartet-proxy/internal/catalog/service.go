package catalog

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quartet-serving/quartet/internal/claims/modelname"
	"github.com/quartet-serving/quartet/internal/keys"
	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/internal/visibility"
	"github.com/quartet-serving/quartet/shared/api"
)

// plainPath has nothing that a gateway would decode or resolve before it chooses a route.
var plainPath = regexp.MustCompile(`^(/[\w.~:@+=-]+)+$`)

// object is the part of a service, of either kind, that is read. The API's own types would bring
// Kubernetes' core types into the program, and decode a spec that is of no use here.
type object struct {
	Metadata struct {
		Namespace string            `json:"namespace"`
		Name      string            `json:"name"`
		Created   metav1.Time       `json:"creationTimestamp"`
		Labels    map[string]string `json:"labels"`
	} `json:"metadata"`
	Status struct {
		Conditions  []api.Condition   `json:"conditions"`
		Annotations map[string]string `json:"annotations"`
		URL         string            `json:"url"`
		Addresses   []struct {
			URL    string `json:"url"`
			Origin struct {
				Kind      string `json:"kind"`
				Namespace string `json:"namespace"`
				Name      string `json:"name"`
			} `json:"origin"`
		} `json:"addresses"`
		Workloads struct {
			Primary *workload `json:"primary"`
			Prefill *workload `json:"prefill"`
		} `json:"workloads"`
		ModelStatus struct {
			Copies struct {
				Total int64 `json:"totalCopies"`
			} `json:"copies"`
		} `json:"modelStatus"`
	} `json:"status"`
}

type workload struct {
	ReadyReplicas int64 `json:"readyReplicas"`
}

func (o *object) condition(conditionType string) api.Condition {
	if i := slices.IndexFunc(o.Status.Conditions, func(c api.Condition) bool { return c.Type == conditionType }); i >= 0 {
		return o.Status.Conditions[i]
	}
	return api.Condition{}
}

func (o *object) is(conditionType string) bool {
	return o.condition(conditionType).Status == metav1.ConditionTrue
}

// keepsRoute reports whether a route's condition is True, or says only that an edit did not reach the route.
func (o *object) keepsRoute(conditionType string) bool {
	return o.is(conditionType) || reasons.RoutingStays(o.condition(conditionType).Reason)
}

// Service is what the catalog needs of a service of either kind.
type Service struct {
	Namespace, Name string
	Created         time.Time
	// Names has no claim if the service offers nothing.
	modelname.Names
	Classic bool
	// Routed means that the service has an address. Addresses are those that the endpoint could use, the best first.
	Routed    bool
	Addresses []Address
	// Serving means that a request would be answered, as it is for a model that sleeps. Otherwise Reason says why not.
	Serving bool
	Reason  string
}

// Address is a base URL of OpenAI's API. Shared marks the publisher path, which a group's members have in common.
type Address struct {
	url.URL
	Shared bool
}

func pick(o *object) Service {
	s := Service{Namespace: o.Metadata.Namespace, Name: o.Metadata.Name, Created: o.Metadata.Created.Time, Serving: o.is("Ready")}
	// The controller withdraws the names too, but this takes effect even while it is down.
	if visibility.LocalBy(&metav1.ObjectMeta{Labels: o.Metadata.Labels}) == "" {
		s.Names = modelname.Read(o.Status.Annotations)
	}
	if !s.Serving {
		s.Reason = cmp.Or(o.condition("Ready").Reason, reasons.Progressing)
	}
	return s
}

func (s *Service) addAddress(base url.URL, shared bool) {
	if plainPath.MatchString(base.Path) && path.Clean(base.Path) == base.Path {
		s.Addresses = append(s.Addresses, Address{url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path}, shared})
	}
}

// pickLLM takes the publisher path, where a group's weights apply. A service that has none, because of
// its model's name or its own rules, is called at its own path.
func (opts Options) pickLLM(o *object) Service {
	s := pick(o)
	s.Routed = len(o.Status.Addresses) > 0
	for i, wanted := range []string{"/" + LongName(s.Namespace, s.Base), "/" + s.Namespace + "/" + s.Name} {
		for _, a := range o.Status.Addresses {
			base, err := url.Parse(a.URL)
			if err == nil && base.Path == wanted && a.Origin.Kind == "Gateway" && a.Origin.Namespace+"/"+a.Origin.Name == opts.Gateway.String() {
				base.Path += "/v1"
				s.addAddress(*base, i == 0)
			}
		}
	}
	// After a bad edit a service is not Ready, while its pods and its last good route go on serving. So does
	// its activator, which also holds requests while a pod waits for a node.
	pods := o.Status.Workloads
	needsPrefill := pods.Prefill != nil && o.Status.Annotations[keys.AddingPrefill] == ""
	running := pods.Primary != nil && pods.Primary.ReadyReplicas > 0 && (!needsPrefill || pods.Prefill.ReadyReplicas > 0)
	s.Serving = s.Serving || ((running || o.is(reasons.AsleepCondition)) && o.keepsRoute("HTTPRoutesReady"))
	return s
}

func pickClassic(o *object) Service {
	s := pick(o)
	s.Classic, s.Routed = true, o.Status.URL != ""
	apiPath := o.Status.Annotations[keys.OpenAIPath]
	if apiPath == "" {
		s.Names = modelname.Names{}
	}
	if base, err := url.Parse(o.Status.URL); err == nil && base.Host != "" {
		base.Path += apiPath
		s.addAddress(*base, false)
	}
	// As above. A problem in the spec is reported on PredictorReady, so the pods are counted.
	s.Serving = s.Serving || (o.keepsRoute("IngressReady") && (o.Status.ModelStatus.Copies.Total > 0 || o.is(reasons.AsleepCondition)))
	// IngressReady follows a component whose pod waits for a node, although its route stays and its activator holds requests.
	awaitsNode := reasons.AwaitsNode(s.Reason) && reasons.ClassOf(o.condition("IngressReady").Reason) == reasons.Waiting
	s.Serving = s.Serving || (o.condition(reasons.AsleepCondition).Reason == reasons.Waking && awaitsNode)
	return s
}
