// Package imageref splits the name of a container image, with the parser that the kubelet uses.
package imageref

import (
	// The parser accepts only the digests whose algorithms are linked.
	_ "crypto/sha256"
	_ "crypto/sha512"
	"path"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/quartet-serving/quartet/internal/memo"
)

// Ref holds the parts of an image's name as they were written. No default registry or tag is added.
type Ref struct {
	// Repository includes the registry.
	Repository, Tag, Digest string
}

// Parse returns the zero Ref for a malformed name. The kubelet reports that as InvalidImageName.
func Parse(image string) Ref {
	return memo.OfText(refs, image, func() Ref { return parse(image) })
}

// The parser is a long regular expression, and most services use the same few images.
var refs = memo.New[string, Ref](64)

func parse(image string) (ref Ref) {
	parsed, _ := reference.Parse(image)
	if named, ok := parsed.(reference.Named); ok {
		ref.Repository = named.Name()
	}
	if tagged, ok := parsed.(reference.Tagged); ok {
		ref.Tag = tagged.Tag()
	}
	if digested, ok := parsed.(reference.Digested); ok {
		ref.Digest = digested.Digest().String()
	}
	return ref
}

// Base returns the last element of the repository, which an image has in common with its mirrors.
func (r Ref) Base() string {
	_, base := path.Split(r.Repository)
	return base
}

// Version returns the version that the tag starts with, or nil for a tag such as latest.
func (r Ref) Version() *version.Version {
	v, _ := version.ParseGeneric(r.Tag)
	return v
}

// Mirror returns an image's name with another registry, which may have a path, in place of its own.
// With no registry, or for a malformed name, it returns the name as it is.
func Mirror(image, registry string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if registry == "" || err != nil {
		return image
	}
	return registry + strings.TrimPrefix(named.String(), reference.Domain(named))
}
