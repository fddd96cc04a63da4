package images

import (
	"context"
	_ "embed"
)

// Names of the images that SKLearnServer, IrisTransformer and SeaweedFS build.
const (
	// SKLearnServerName is the stock runtime's image, so that the runtime is tested as it is shipped.
	SKLearnServerName   = "docker.io/kserve/sklearnserver:v0.20.0"
	IrisTransformerName = "localhost/iris-transformer:1"
	SeaweedFSName       = "localhost/seaweedfs:4.18"
)

var (
	//go:embed sklearn/requirements.txt
	sklearnRequirements string
	//go:embed sklearn/sklearn_server.py
	sklearnServerScript string
	//go:embed sklearn/iris_transformer.py
	irisTransformerScript string
)

// SKLearnServer builds a stand-in for KServe's image of that name, on the same model server.
func SKLearnServer(ctx context.Context) (Image, error) {
	return Python{
		Name:         SKLearnServerName,
		Requirements: sklearnRequirements,
		Files: map[string]string{
			"/usr/local/bin/sklearn-server":   sklearnServerScript,
			"/usr/local/bin/iris-transformer": irisTransformerScript,
		},
		Entrypoint: []string{"sklearn-server"},
	}.Build(ctx)
}

// IrisTransformer builds a transformer that names species. It has all its layers in common with
// SKLearnServer.
func IrisTransformer(ctx context.Context) (Image, error) {
	image, err := SKLearnServer(ctx)
	image.Name, image.Config.Entrypoint = IrisTransformerName, []string{"iris-transformer"}
	return image, err
}

// SKLearnPython returns a Python for the host with SKLearnServer's packages: scikit-learn, boto3 and
// KServe's SDK. A model that it pickles is therefore one that the server can load.
func SKLearnPython(ctx context.Context) (string, error) {
	return HostPython(ctx, sklearnRequirements)
}

// SeaweedFS builds an image with an S3 server.
func SeaweedFS(ctx context.Context) (Image, error) {
	return Conda(SeaweedFSName, "weed", "seaweedfs=4.18")(ctx)
}
