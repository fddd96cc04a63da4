package images

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/gomega"
)

// release writes a program, as a compiler would at the given time, and returns its image's archive.
func release(g Gomega, binary, content string, built time.Time) []byte {
	g.Expect(os.WriteFile(binary, []byte(content), 0o700)).To(Succeed())
	g.Expect(os.Chtimes(binary, built, built)).To(Succeed())
	image, err := Static("localhost/quartet/tool:1.0", binary)
	g.Expect(err).NotTo(HaveOccurred())
	var archive bytes.Buffer
	g.Expect(image.WriteOCIArchive(&archive)).To(Succeed())
	return archive.Bytes()
}

func TestAnImageDependsOnItsProgramAlone(t *testing.T) {
	t.Setenv("QUARTET_CACHE", t.TempDir())
	g, binary := NewWithT(t), filepath.Join(t.TempDir(), "tool")
	first := release(g, binary, "one", time.Unix(1, 0))
	g.Expect(release(g, binary, "one", time.Unix(2, 0))).To(Equal(first))
	g.Expect(release(g, binary, "two", time.Unix(3, 0))).NotTo(Equal(first))
}

func TestAReleasedImageIsValidInBothFormatsAndRunsAsNonRoot(t *testing.T) {
	t.Setenv("QUARTET_CACHE", t.TempDir())
	g, dir := NewWithT(t), t.TempDir()
	archive := release(g, filepath.Join(t.TempDir(), "tool"), "program", time.Now())

	untar := exec.CommandContext(t.Context(), "tar", "-x", "-C", dir)
	untar.Stdin = bytes.NewReader(archive)
	g.Expect(untar.Run()).To(Succeed())
	index, err := layout.ImageIndexFromPath(dir)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(validate.Index(index)).To(Succeed())

	image, err := tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(image.ConfigFile()).To(And(HaveField("Config.User", "65532:65532"), HaveField("Config.Entrypoint", []string{"/tool"})))
	content := mutate.Extract(image)
	defer content.Close()
	files := tar.NewReader(content)
	g.Expect(files.Next()).To(And(HaveField("Name", "tool"), HaveField("Mode", int64(0o755))))
	g.Expect(io.ReadAll(files)).To(BeEquivalentTo("program"))
	g.Expect(files.Next()).Error().To(MatchError(io.EOF))
}
