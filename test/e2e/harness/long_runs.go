package harness

import (
	"cmp"
	"os"
	"strconv"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
)

// SkipUnlessNamed skips a long spec unless FOCUS has the text of its outermost container.
func SkipUnlessNamed() {
	name := ginkgo.CurrentSpecReport().ContainerHierarchyTexts[0]
	if suite, _ := ginkgo.GinkgoConfiguration(); !strings.Contains(strings.Join(suite.FocusStrings, " "), name) {
		ginkgo.Skip("run it with FOCUS='" + name + "'")
	}
}

// Seed is the value of SEED, for the specs that choose at random.
func Seed() uint64 {
	ginkgo.GinkgoHelper()
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SEED"), "1"), 10, 64)
	gomega.Expect(err).NotTo(gomega.HaveOccurred(), "SEED must be a number")
	return seed
}
