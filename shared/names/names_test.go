package names

import (
	"math/rand/v2"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestChildEqualsTheNamesOfExistingObjects(t *testing.T) {
	const long = "llama-3-70b-instruct-production-us-east"
	for name, c := range map[string]struct{ parent, suffix, want string }{
		"short enough":     {long, "-kserve-workload-svc", long + "-kserve-workload-svc"},
		"exactly 63 bytes": {long, "-" + strings.Repeat("x", 23), long + "-" + strings.Repeat("x", 23)},
		"a long parent":    {long, "-kserve-self-signed-certs", "llama-352ea0acf59b2f04f1bf116f9d13f3eb-kserve-self-signed-certs"},
		"a long suffix":    {"ml-platform-team-a", "-" + long + "-epp-auth-rb", "ml-platform-team-ad3803b3e3140a1cda714b03069f0b7b5-llama-3-70b"},
	} {
		if got := Child(c.parent, c.suffix); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestChildIsValidStableAndDistinct(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	// Names differ only near their ends, which is the part that shortening drops.
	word := func(most int) string {
		return strings.Repeat("a-", r.IntN(most/2)) + string(rune('a'+r.IntN(26))) + string(rune('0'+r.IntN(10)))
	}
	for range 100 {
		suffix, parents := "-"+word(70), map[string]string{}
		for range 100 {
			parent := word(253)
			got := Child(parent, suffix)
			if faults := validation.IsDNS1123Label(got); len(faults) > 0 || got != Child(parent, suffix) {
				t.Fatalf("Child(%q, %q) = %q: %v", parent, suffix, got, faults)
			}
			if other, ok := parents[got]; ok && other != parent {
				t.Fatalf("%q and %q both give %q", parent, other, got)
			}
			parents[got] = parent
		}
	}
}

func TestOnlyTrueStops(t *testing.T) {
	for value, want := range map[string]bool{"true": true, "TRUE": true, "tRue": true, "": false, "false": false, "1": false, "yes": false} {
		if got := Stopped(&metav1.ObjectMeta{Annotations: map[string]string{StopAnnotation: value}}); got != want {
			t.Errorf("%q: got %t", value, got)
		}
	}
}

func TestClusterDomainFollowsTheSearchList(t *testing.T) {
	for conf, want := range map[string]string{
		"":                                  "cluster.local",
		"search example.com\n":              "cluster.local",
		"# search svc.old\nsearch svc.new.": "new",
		"nameserver 10.0.0.10\n\nsearch team.svc.corp.test svc.corp.test corp.test\n": "corp.test",
		"search svc.svc.corp.test svc.corp.test corp.test\n":                          "corp.test",
	} {
		if got := domainFromResolver(conf); got != want {
			t.Errorf("%q: got %s, want %s", conf, got, want)
		}
	}
}
