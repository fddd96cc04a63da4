package hub

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

// useHub points Fetch at a hub that lists the weights "good" for org/model, and sends these.
func useHub(t *testing.T, weights string) *httptest.Server {
	t.Helper()
	pages := map[string]string{
		"/api/models/org/model/revision/main": `{"sha": "c0ffee"}`,
		"/api/models/org/model/tree/main": fmt.Sprintf(`[
			{"type": "file", "path": "config.json", "oid": "abc", "size": 2},
			{"type": "file", "path": "model.safetensors", "oid": "def", "size": 4, "lfs": {"oid": "%x", "size": 4}},
			{"type": "file", "path": "pytorch_model.bin", "oid": "123", "size": 4},
			{"type": "directory", "path": "onnx"}]`, sha256.Sum256([]byte("good"))),
		"/org/model/resolve/main/config.json":       "{}",
		"/org/model/resolve/main/model.safetensors": weights,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, ok := pages[r.URL.Path]; ok {
			fmt.Fprint(w, page)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	return server
}

func TestAModelIsFetchedOnceAndServedAsTheHubWould(t *testing.T) {
	g, dir, upstream := NewWithT(t), t.TempDir(), useHub(t, "good")
	g.Expect(Fetch(t.Context(), dir, "org/model")).To(Succeed())
	upstream.Close()
	g.Expect(Fetch(t.Context(), dir, "org/model")).To(Succeed())

	get := func(path string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		Handler(dir).ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, http.NoBody))
		return response
	}
	g.Expect(get("/api/models/org/model/revision/main")).To(HaveHTTPBody(MatchJSON(
		`{"id": "org/model", "sha": "c0ffee", "siblings": [{"rfilename": "config.json"}, {"rfilename": "model.safetensors"}]}`)))
	g.Expect(get("/org/model/resolve/c0ffee/model.safetensors")).To(And(
		HaveHTTPBody("good"), HaveHTTPHeaderWithValue("X-Repo-Commit", "c0ffee")))
	for path, code := range map[string]string{
		"/api/models/org/other/revision/main":       "RepoNotFound",
		"/api/models/org/model/revision/v2":         "RevisionNotFound",
		"/org/model/resolve/main/pytorch_model.bin": "EntryNotFound",
	} {
		g.Expect(get(path)).To(And(HaveHTTPStatus(http.StatusNotFound), HaveHTTPHeaderWithValue("X-Error-Code", code)), path)
	}
}

func TestACorruptDownloadIsNotCached(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	useHub(t, "evil")
	g.Expect(Fetch(t.Context(), dir, "org/model")).To(MatchError(ContainSubstring("model.safetensors: the content is not")))
	g.Expect(os.ReadDir(filepath.Join(dir, "org"))).To(BeEmpty())
}

func TestAnUnknownModelIsUnavailable(t *testing.T) {
	useHub(t, "good")
	NewWithT(t).Expect(Fetch(t.Context(), t.TempDir(), "org/other")).To(MatchError(ErrUnavailable))
}
