package images

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// archiveOf writes a program, as a compiler would at the given time, and returns its image's archive.
func archiveOf(g Gomega, binary, content string, built time.Time) []byte {
	g.Expect(os.WriteFile(binary, []byte(content), 0o700)).To(Succeed())
	g.Expect(os.Chtimes(binary, built, built)).To(Succeed())
	image, err := Static("localhost/quartet/tool:1.0", binary)
	g.Expect(err).NotTo(HaveOccurred())
	var archive bytes.Buffer
	g.Expect(WriteArchive(&archive, image)).To(Succeed())
	return archive.Bytes()
}

func TestAnImageDependsOnItsProgramAlone(t *testing.T) {
	t.Setenv("QUARTET_CACHE", t.TempDir())
	g, binary := NewWithT(t), filepath.Join(t.TempDir(), "tool")
	first := archiveOf(g, binary, "one", time.Unix(1, 0))
	g.Expect(archiveOf(g, binary, "one", time.Unix(2, 0))).To(Equal(first))
	g.Expect(archiveOf(g, binary, "two", time.Unix(3, 0))).NotTo(Equal(first))
}
