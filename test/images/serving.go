package images

import (
	"context"
	_ "embed"
)

// Names of the images that StorageInitializer and LlamaCPP build.
const (
	StorageInitializerName = "localhost/storage-initializer:0.20.0"
	LlamaCPPName           = "localhost/llama-cpp:9222"
)

var (
	//go:embed initializer/requirements.txt
	initializerRequirements string
	//go:embed initializer/initializer.py
	initializerScript string
	//go:embed llamacpp/requirements.txt
	converterRequirements string
	//go:embed llamacpp/hf_to_gguf.py
	converterScript string
)

// StorageInitializer builds a stand-in for KServe's image of that name, on the same library.
func StorageInitializer(ctx context.Context) (Image, error) {
	const entrypoint = "/storage-initializer/scripts/initializer-entrypoint"
	return Python{
		Name:         StorageInitializerName,
		Requirements: initializerRequirements,
		Files:        map[string]string{entrypoint: initializerScript},
		Entrypoint:   []string{entrypoint},
		Env:          []string{"HF_HUB_DISABLE_PROGRESS_BARS=1", "HF_HUB_DISABLE_TELEMETRY=1"},
	}.Build(ctx)
}

// LlamaCPP builds an image with llama.cpp's OpenAI-compatible server, llama-server, and with
// hf-to-gguf, which turns a download from Hugging Face into a file that the server can load.
func LlamaCPP(ctx context.Context) (Image, error) {
	image, err := Python{
		Name:         LlamaCPPName,
		Requirements: converterRequirements,
		Files:        map[string]string{"/usr/local/bin/hf-to-gguf": converterScript},
		Entrypoint:   []string{"llama-server"},
		// From 32 tokens a batch, llama.cpp loads MKL's kernels, whose 700 MB the image leaves out.
		Env: []string{"LLAMA_ARG_UBATCH=16"},
	}.Build(ctx)
	if err != nil {
		return Image{}, err
	}
	return image, image.addCondaProgram(ctx, "llama-server", "llama.cpp=9222=cpu*")
}
