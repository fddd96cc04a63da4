package rolling

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/quartet-serving/quartet/internal/reasons"
)

var advice = regexp.MustCompile(`maxUnavailable to (\d+)`)

// follow sets the maxUnavailable that RolledOut's message names.
func follow(g *WithT, w *world) {
	match := advice.FindStringSubmatch(w.condition.Message)
	g.Expect(match).NotTo(BeNil(), w.condition.Message)
	n, err := strconv.ParseInt(match[1], 10, 32)
	g.Expect(err).NotTo(HaveOccurred())
	w.edit(func(s *spec) { s.maxUnavailable = int32(n) })
}

// crowdedClusters runs a test for Deployments that ask for more replicas than the nodes or a quota allow.
func crowdedClusters(t *testing.T, maxUnavailable int32, test func(*WithT, *world)) {
	for _, quota := range []bool{false, true} {
		for gpus, replicas := range map[int64]int32{1: 2, 2: 3, 3: 5} {
			t.Run(fmt.Sprintf("%d of %d, quota=%t, maxUnavailable=%d", gpus, replicas, quota, maxUnavailable), func(t *testing.T) {
				test(NewWithT(t), newWorld(gpus, spec{replicas: replicas, arg: "a", quota: quota, maxUnavailable: maxUnavailable}, nil))
			})
		}
	}
}

func TestTheAdvisedMaxUnavailableCountsReplicasWithoutRoom(t *testing.T) {
	for maxUnavailable := range int32(2) {
		crowdedClusters(t, maxUnavailable, func(g *WithT, w *world) {
			w.edit(arg("b"))
			w.pass(time.Minute)
			follow(g, w)
			w.pass(4 * time.Minute)
			g.Expect(w.condition.Reason).To(Equal(done), w.condition.Message)
			g.Expect(w.fewest).To(BeEquivalentTo(w.gpus - 1))
		})
	}
}

func TestARolloutThatWasBlockedByItsStrategyIsNotRolledBack(t *testing.T) {
	for name, unblock := range map[string]func(*WithT, *world){
		"a higher maxUnavailable": follow,
		"fewer replicas":          func(_ *WithT, w *world) { w.edit(func(s *spec) { s.replicas = int32(w.gpus) }) },
		"an autoscaler that acts before the controller": func(_ *WithT, w *world) {
			w.edit(func(s *spec) { s.replicas = int32(w.gpus) })
			*wrap(w.children[w.find(w.input().Workloads[0].Want)]).replicaField() = new(int32(w.gpus))
			w.step()
			w.step()
		},
	} {
		t.Run(name, func(t *testing.T) {
			crowdedClusters(t, 1, func(g *WithT, w *world) {
				w.edit(arg("b"))
				w.pass(20 * time.Minute)
				was := w.condition.Reason
				unblock(g, w)
				w.pass(5 * time.Minute)
				g.Expect(w.condition.Reason).To(Equal(done), w.condition.Message)
				g.Expect(was).To(Equal(blocked))
			})
		})
	}
}

func TestAnImageIsPulledBeforeABlockedRolloutGoesOn(t *testing.T) {
	crowdedClusters(t, 1, func(g *WithT, w *world) {
		w.edit(func(s *spec) { s.image = badImage })
		w.pass(time.Minute)
		w.edit(func(s *spec) { s.maxUnavailable = s.replicas })
		w.pass(5 * time.Minute)
		g.Expect(w.condition.Reason).To(Equal(reasons.ImagePullFailed), w.condition.Message)
		g.Expect(w.fewest).To(BeEquivalentTo(w.gpus))
	})
}

// TestRandomEditsWithLittleRoom expects no more than that a pod serves throughout, since the edits need not fit.
func TestRandomEditsWithLittleRoom(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 3))
		replicas := 1 + random.Int32N(4)
		gpus := replicas + random.Int32N(2)
		w := newWorld(int64(gpus), spec{replicas: replicas, arg: "a", groups: random.IntN(2) == 0, quota: random.IntN(2) == 0}, nil)
		w.settings.SurgeWait = 3 * tick
		var told []string
		for range 4 {
			w.edit([]func(*spec){
				arg("b"), arg(crashArg), arg(hangArg),
				func(s *spec) { s.arg, s.groups = "c", !s.groups },
				func(s *spec) { s.prefill, s.replicas = []string{"p", crashArg}[random.IntN(2)], max(gpus/2, 1) },
				func(s *spec) { s.prefill = "" },
			}[random.IntN(6)])
			wait := time.Duration(1+random.IntN(30)) * tick
			w.pass(wait)
			told = append(told, fmt.Sprintf("%+v for %s: %s", w.spec, wait, w.condition.Reason))
			NewWithT(t).Expect(w.fewest).To(BeNumerically(">", 0), "seed %d, %d GPUs:\n%s", seed, gpus, strings.Join(told, "\n"))
		}
	}
}
