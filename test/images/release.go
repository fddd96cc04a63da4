package images

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// WriteOCIArchive writes the image for distribution: an OCI layout with compressed layers, in a tar
// file that also has the manifest.json that older versions of docker load look for.
func (i Image) WriteOCIArchive(w io.Writer) error {
	layers := i.Layers
	i.Layers = nil
	for _, layer := range layers {
		compressed, err := tarball.LayerFromOpener(layer.Uncompressed,
			tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(6), tarball.WithCompressedCaching)
		if err != nil {
			return fmt.Errorf("compressing a layer of %s: %w", i.Name, err)
		}
		i.Layers = append(i.Layers, compressed)
	}
	files, err := i.layoutFiles()
	if err != nil {
		return fmt.Errorf("laying out %s: %w", i.Name, err)
	}
	return files.write(w)
}

func (i Image) layoutFiles() (tree, error) {
	image, err := i.OCI()
	if err != nil {
		return nil, err
	}
	files := tree{"/oci-layout": {data: `{"imageLayoutVersion":"1.0.0"}`}}
	docker := tarball.Descriptor{RepoTags: []string{i.Name}}
	if _, err := files.addBlob(image.RawManifest); err != nil {
		return nil, err
	}
	if docker.Config, err = files.addBlob(image.RawConfigFile); err != nil {
		return nil, err
	}
	for _, layer := range i.Layers {
		name, err := files.addBlob(func() ([]byte, error) { return readCompressed(layer) })
		if err != nil {
			return nil, err
		}
		docker.Layers = append(docker.Layers, name)
	}

	index, err := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add:        image,
		Descriptor: v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": i.Name}},
	}).RawManifest()
	if err != nil {
		return nil, err
	}
	manifest, err := json.Marshal(tarball.Manifest{docker})
	files["/index.json"], files["/manifest.json"] = entry{data: string(index)}, entry{data: string(manifest)}
	return files, err
}

// addBlob stores content under its digest, and returns its name in the archive.
func (t tree) addBlob(read func() ([]byte, error)) (string, error) {
	content, err := read()
	if err != nil {
		return "", err
	}
	name := path.Join("blobs", "sha256", fmt.Sprintf("%x", sha256.Sum256(content)))
	t["/"+name] = entry{data: string(content)}
	return name, nil
}

func readCompressed(layer v1.Layer) ([]byte, error) {
	content, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
