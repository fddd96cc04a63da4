package stack

import (
	"os"
	"os/exec"
	"testing"

	. "github.com/onsi/gomega"
)

func TestACloneHasTheUncommittedWorkAndNamesIt(t *testing.T) {
	g, checkout := NewWithT(t), t.TempDir()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	shell := func(dir, script string) string {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred(), "%s", out)
		return string(out)
	}

	shell(checkout, `echo ignored > .gitignore; for f in kept edited deleted ignored; do echo old > $f; done`)
	g.Expect(Clone(t.Context(), checkout, t.TempDir())).To(ConsistOf(".gitignore", "kept", "edited", "deleted"))

	shell(checkout, `git init; git add .; git -c user.name=test -c user.email=test@example.com commit -m first`)
	g.Expect(Clone(t.Context(), checkout, t.TempDir())).To(BeEmpty())

	before := shell(checkout, `echo new > edited; echo new > added; rm deleted; git status --short`)
	clone := t.TempDir()
	g.Expect(Clone(t.Context(), checkout, clone)).To(ConsistOf("added", "deleted", "edited"))
	g.Expect(shell(clone, "grep . *")).To(Equal("added:new\nedited:new\nkept:old\n"))
	g.Expect(shell(checkout, "git status --short")).To(Equal(before))
}
