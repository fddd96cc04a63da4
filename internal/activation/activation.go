// Package activation is the agreement between a controller and the activators that it runs. They talk
// through the annotations of one Lease: the controller writes the Orders, and each replica its Report.
//
// Both are stored formats. An activator's image is a held update, so it may be older than its controller.
//
// No request is lost to sleep because of two rules. The controller sets Orders.Asleep under the Lease's
// resource version, and only while every report is idle. A replica whose report is idle stores a busy
// one before it forwards a request, and so either cancels the sleep or learns of it.
package activation

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	// Label is on an activator's objects and pods. Its value is their name.
	Label = "quartet.serving.kserve.io/activator"
	// OrdersKey is the annotation that holds the Orders.
	OrdersKey = "quartet.serving.kserve.io/orders"
	// ReportPrefix and a pod's name make the annotation that holds its Report.
	ReportPrefix = "activator.quartet.serving.kserve.io/"
)

// PortName names the model's port that serves the activator's listener of that index.
func PortName(index int) string { return "tcp-" + strconv.Itoa(index) }

// Settings are a user's choices. Durations are stored in nanoseconds.
type Settings struct {
	Min int32 `json:"min"`
	// Max is zero for no limit.
	Max int32 `json:"max,omitempty"`
	// MinAwake is a higher minimum that applies unless there is no replica at all.
	MinAwake int32 `json:"minAwake,omitempty"`
	// Target is the load for one replica: requests in flight, or requests each second if PerSecond is set.
	Target    float64 `json:"target"`
	PerSecond bool    `json:"perSecond,omitempty"`
	// Limit is the most requests that one replica gets at once, or zero.
	Limit int `json:"limit,omitempty"`
	// Load is averaged over Window, and a replica is removed once it has been spare for DownDelay.
	Window    time.Duration `json:"window"`
	DownDelay time.Duration `json:"downDelay"`
	// IdleAfter applies if Min is zero.
	IdleAfter   time.Duration `json:"idleAfter"`
	HoldTimeout time.Duration `json:"holdTimeout"`
	// Timeout is how long a request may wait for the start of its answer, or zero.
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Replicas returns how many replicas a load needs. It is never zero, since only idleness ends the last one.
func (s Settings) Replicas(load float64) int32 {
	// The margin keeps a rounding error from adding a replica.
	needed := math.Ceil(load/s.Target - 1e-6)
	if !(needed > 1) {
		needed = 1
	}
	return s.Bound(int32(min(needed, math.MaxInt32)))
}

// Bound brings a number of replicas within the limits for a workload that is awake.
func (s Settings) Bound(replicas int32) int32 {
	replicas = max(replicas, s.Min, s.MinAwake, 1)
	if s.Max > 0 {
		return min(replicas, s.Max)
	}
	return replicas
}

// Orders is what the controller has decided.
type Orders struct {
	Settings
	// Models are the names with which /v1/models is answered while there is no pod to ask.
	Models []string `json:"models,omitempty"`

	Asleep bool `json:"asleep,omitempty"`
	// Sleeps counts the times that Asleep was set, so that a replica cannot miss one.
	Sleeps int64 `json:"sleeps,omitempty"`
	// Epoch rises at each wake and each edit. Idleness is counted from there.
	Epoch int64 `json:"epoch"`
	// InPath is whether requests are meant to pass through the activator.
	InPath bool `json:"inPath,omitempty"`
	// Server is VLLM or Other, once a replica has reached a model pod.
	Server Server `json:"server,omitempty"`
	// Gone names the pods that have left a report behind. The next replica that writes removes those.
	Gone []string `json:"gone,omitempty"`

	// Only the controller reads the rest. Workload names the model's Deployment or LeaderWorkerSet.
	Workload string `json:"workload"`
	// Revision identifies the service's spec and the workload's template, and Served is the last one that rolled out.
	Revision string `json:"revision,omitempty"`
	Served   string `json:"served,omitempty"`
	// Joining is set while a new template waits for the activator to become an endpoint.
	Joining bool `json:"joining,omitempty"`
	// Leaving is set while the pods of an activator that has been removed are stopping.
	Leaving bool `json:"leaving,omitempty"`
	// Direct is set if requests go straight to the model's pods while those are ready.
	Direct bool `json:"direct,omitempty"`
	// Overdue is set while the model has had no ready pod for longer than a start may take.
	Overdue bool `json:"overdue,omitempty"`
	// Blind says why the model's load cannot be known, if that is so.
	Blind string `json:"blind,omitempty"`
	// Proven identifies the activator's own template, once that has had a ready pod.
	Proven string `json:"proven,omitempty"`
}

// Server is what a replica has found in the model's ready pods. It is empty while there is none.
type Server string

// The findings.
const (
	// VLLM is a server with vLLM's metrics, which show its load.
	VLLM Server = "vllm"
	// Other is a server whose load is known only by counting its requests.
	Other       Server = "other"
	Unreachable Server = "unreachable"
)

// Report is what one replica sees.
type Report struct {
	Epoch int64 `json:"epoch"`
	// Idle is set once there has been no request for IdleAfter.
	Idle bool `json:"idle,omitempty"`
	// Joined is set once the replica has been an endpoint for long enough that gateways know of it.
	Joined bool   `json:"joined,omitempty"`
	Server Server `json:"server,omitempty"`
	// Counted is the load that passes through this replica, and Read is the load in the metrics of all the model's pods.
	Counted float64 `json:"counted,omitempty"`
	Read    float64 `json:"read,omitempty"`
}

// Reports are keyed by the name of a pod.
type Reports map[string]Report

// Load adds the reports up. A request that passes through the activator is in the model's metrics too.
func (rs Reports) Load() float64 {
	var read float64
	for _, r := range rs {
		read = max(read, r.Read)
	}
	return max(read, rs.Counted())
}

// Counted is the load that passes through all replicas.
func (rs Reports) Counted() (sum float64) {
	for _, r := range rs {
		sum += r.Counted
	}
	return sum
}

// Any reports whether one of the reports passes a test.
func (rs Reports) Any(test func(Report) bool) bool {
	for _, r := range rs {
		if test(r) {
			return true
		}
	}
	return false
}

// Busy reports whether some replica is not idle.
func (rs Reports) Busy() bool { return rs.Any(func(r Report) bool { return !r.Idle }) }

// Lease is the content of a Lease.
type Lease struct {
	Orders Orders
	// Reports leaves out those of Orders.Gone, which are in Abandoned.
	Reports   Reports
	Abandoned []string
}

// Read decodes a Lease's annotations. A value that cannot be decoded counts as empty, which keeps the model awake.
func Read(annotations map[string]string) Lease {
	lease := Lease{Orders: decode[Orders](annotations[OrdersKey]), Reports: Reports{}}
	for key, value := range annotations {
		if pod, ok := strings.CutPrefix(key, ReportPrefix); ok {
			lease.Reports[pod] = decode[Report](value)
		}
	}
	for _, pod := range lease.Orders.Gone {
		if _, ok := lease.Reports[pod]; ok {
			lease.Abandoned = append(lease.Abandoned, pod)
			delete(lease.Reports, pod)
		}
	}
	return lease
}

func decode[T Orders | Report](text string) (value T) {
	if json.Unmarshal([]byte(text), &value) != nil {
		return *new(T)
	}
	return value
}

// Encode returns the value of an annotation.
func Encode[T Orders | Report](value T) string {
	raw, _ := json.Marshal(value) // Their numbers are finite.
	return string(raw)
}

// IsReplica tells an activator's pod from a model's by its name, which is all that an EndpointSlice has of it.
func IsReplica(activator, pod string) bool {
	// Kubernetes keeps this much of the prefix of a generated name.
	const kept = 58
	prefix := activator + "-"
	return strings.HasPrefix(pod, prefix[:min(len(prefix), kept)])
}
