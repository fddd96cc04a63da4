package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"sigs.k8s.io/yaml"
)

// What makes an OCI artifact a Helm chart.
const (
	chartConfigType  = "application/vnd.cncf.helm.config.v1+json"
	chartContentType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

// push packages the release and publishes it. The chart goes last, so that it never names an image
// that is not there.
func (r *release) push(ctx context.Context) error {
	if r.registry == noRegistry {
		return errors.New("REGISTRY must name the registry to push to, as in: make push REGISTRY=registry.example.com/ml")
	}
	repository := r.registry + "/charts/quartet"
	chart, err := name.NewTag(repository + ":" + r.version)
	if err != nil {
		return fmt.Errorf("naming the chart: %w", err)
	}
	// Compiling can take minutes, so learn of a wrong address or a missing login first.
	if err := remote.CheckPushPermission(chart, authn.DefaultKeychain, remote.DefaultTransport); err != nil {
		return fmt.Errorf("cannot push to %s; check REGISTRY, and log in to %s with docker login or podman login: %w",
			repository, chart.RegistryStr(), err)
	}
	built, err := r.writePackage(ctx)
	if err != nil {
		return err
	}

	options := []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
	for _, component := range r.components {
		tag, err := name.NewTag(r.imageName(component))
		if err == nil {
			err = remote.WriteIndex(tag, built[component], options...)
		}
		if err != nil {
			return fmt.Errorf("pushing %s: %w", r.imageName(component), err)
		}
		digest, err := built[component].Digest()
		if err != nil {
			return fmt.Errorf("reading the digest of %s: %w", tag, err)
		}
		r.say("Pushed %s@%s", tag, digest)
	}
	if err := r.pushChart(ctx, chart, options); err != nil {
		return fmt.Errorf("pushing %s: %w", chart, err)
	}
	r.say("Pushed %s. Install it with:\n  helm install quartet oci://%s --version %s --namespace %s --create-namespace",
		chart, repository, r.version, manifestNamespace)
	return nil
}

// pushChart does not use `helm push`, which keeps logins of its own: one login must serve for the
// images and the chart.
func (r *release) pushChart(ctx context.Context, tag name.Tag, options []remote.Option) error {
	archive, err := os.ReadFile(r.chartArchive())
	if err != nil {
		return err
	}
	metadata, err := helm(ctx, "show", "chart", r.chartArchive())
	if err != nil {
		return err
	}
	if metadata, err = yaml.YAMLToJSON(metadata); err != nil {
		return err
	}
	var blobs []v1.Descriptor
	for _, blob := range []v1.Layer{static.NewLayer(metadata, chartConfigType), static.NewLayer(archive, chartContentType)} {
		if err := remote.WriteLayer(tag.Repository, blob, options...); err != nil {
			return err
		}
		descriptor, err := partial.Descriptor(blob)
		if err != nil {
			return err
		}
		blobs = append(blobs, *descriptor)
	}
	return remote.Put(tag, artifact{config: blobs[0], layers: blobs[1:]}, options...)
}

// artifact is a manifest whose blobs are in the registry already.
type artifact struct {
	config v1.Descriptor
	layers []v1.Descriptor
}

func (artifact) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

func (a artifact) RawManifest() ([]byte, error) {
	return json.Marshal(v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: a.config, Layers: a.layers})
}
