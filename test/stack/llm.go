package stack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/quartet-serving/quartet/test/cluster"
	"github.com/quartet-serving/quartet/test/cluster/hub"
)

const (
	// LLMConfig names the config in examples/llm/cpu-config.yaml, for a service's baseRefs.
	LLMConfig = "llama-cpp"
	// PreferredModel is the model that examples/llm/cpu.yaml names.
	PreferredModel = "HuggingFaceTB/SmolLM2-135M-Instruct"
	// fallbackModel is for networks whose hub, or mirror of it, lacks the preferred one.
	fallbackModel = "distilbert/distilgpt2"
)

func (s *Stack) fetchModel(ctx context.Context) error {
	s.Model = PreferredModel
	err := hub.Fetch(ctx, cluster.ModelDir(), s.Model)
	if errors.Is(err, hub.ErrUnavailable) {
		s.progress.Step("%v", err)
		s.Model = fallbackModel
		err = hub.Fetch(ctx, cluster.ModelDir(), s.Model)
	}
	if err == nil {
		s.progress.Step("model %s", s.Model)
	}
	return err
}

// Completion is a request to an OpenAI-compatible server. It is answered greedily, so the same
// request gives the same text.
type Completion struct {
	Model       string  `json:"model"`
	Prompt      string  `json:"prompt"`
	MaxTokens   int     `json:"max_tokens"`
	Temperature float64 `json:"temperature"`
	// Header is sent with the request. It may hold Host.
	Header http.Header `json:"-"`
}

type choice struct {
	Text string `json:"text"`
}

// Send posts the request to baseURL/v1/completions, once, and returns the generated text.
func (c Completion) Send(ctx context.Context, client *http.Client, baseURL string) (string, error) {
	body, err := json.Marshal(c)
	if err != nil {
		return "", fmt.Errorf("encoding a completion request: %w", err)
	}
	url := strings.TrimSuffix(baseURL, "/") + "/v1/completions"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return "", fmt.Errorf("asking for a completion: %w", err)
	}
	for name, values := range c.Header {
		request.Header[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	request.Host = request.Header.Get("Host")
	request.Header.Set("Content-Type", "application/json")

	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return "", fmt.Errorf("reading the answer of %s: %w", url, err)
	}
	var answer struct {
		Choices []choice `json:"choices"`
	}
	if response.StatusCode != http.StatusOK || json.Unmarshal(body, &answer) != nil || len(answer.Choices) == 0 {
		return "", fmt.Errorf("POST %s: %s: %s", url, response.Status, bytes.TrimSpace(body))
	}
	return answer.Choices[0].Text, nil
}
