package hub

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
)

type modelInfo struct {
	ID       string    `json:"id"`
	Commit   string    `json:"sha"`
	Siblings []sibling `json:"siblings"`
}

type sibling struct {
	Name string `json:"rfilename"`
}

// Handler serves the models that Fetch has put in dir.
func Handler(dir string) http.Handler {
	models := os.DirFS(dir)
	api, files := http.NewServeMux(), http.NewServeMux()
	route := func(mux *http.ServeMux, pattern string, serve func(http.ResponseWriter, *http.Request, string, index)) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			model := r.PathValue("owner") + "/" + r.PathValue("name")
			var idx index
			if encoded, err := fs.ReadFile(models, model+"/"+indexFile); err != nil || json.Unmarshal(encoded, &idx) != nil {
				notFound(w, "RepoNotFound", "Repository not found")
			} else if revision := r.PathValue("revision"); revision != "" && revision != "main" && revision != idx.Commit {
				notFound(w, "RevisionNotFound", "Revision not found")
			} else {
				serve(w, r, model, idx)
			}
		})
	}

	route(api, "/api/models/{owner}/{name}", serveInfo)
	route(api, "/api/models/{owner}/{name}/revision/{revision}", serveInfo)
	route(api, "/api/models/{owner}/{name}/tree/{revision}", func(w http.ResponseWriter, _ *http.Request, _ string, idx index) {
		_ = json.NewEncoder(w).Encode(idx.Files)
	})
	route(files, "/{owner}/{name}/resolve/{revision}/{file}", func(w http.ResponseWriter, r *http.Request, model string, idx index) {
		i := slices.IndexFunc(idx.Files, func(f file) bool { return f.Path == r.PathValue("file") })
		if i < 0 {
			notFound(w, "EntryNotFound", "Entry not found")
			return
		}
		w.Header().Set("X-Repo-Commit", idx.Commit)
		w.Header().Set("ETag", strconv.Quote(idx.Files[i].etag()))
		http.ServeFileFS(w, r, models, path.Join(model, idx.Files[i].Path))
	})

	// The two sets of patterns overlap, so one mux would refuse them.
	root := http.NewServeMux()
	root.Handle("/api/", api)
	root.Handle("/", files)
	return root
}

func serveInfo(w http.ResponseWriter, _ *http.Request, model string, idx index) {
	info := modelInfo{ID: model, Commit: idx.Commit}
	for _, f := range idx.Files {
		info.Siblings = append(info.Siblings, sibling{Name: f.Path})
	}
	_ = json.NewEncoder(w).Encode(info)
}

// notFound answers as the hub does: its client chooses an exception by the error code.
func notFound(w http.ResponseWriter, code, message string) {
	w.Header().Set("X-Error-Code", code)
	w.Header().Set("X-Error-Message", message)
	http.Error(w, message, http.StatusNotFound)
}

func (f file) etag() string {
	if f.LFS != nil {
		return f.LFS.SHA256
	}
	return f.OID
}
