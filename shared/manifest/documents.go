package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/quartet-serving/quartet/internal/sizelimit"
)

// document is one YAML document or JSON value, and the line that it starts on.
type document struct {
	value any
	line  int
}

var (
	separator  = regexp.MustCompile(`(?m)^(?:---|\.\.\.)(?:[ \t]|$)`)
	preamble   = regexp.MustCompile(`^(?:\s|[#%].*)*`)
	lineNumber = regexp.MustCompile(`\bline \d+:`)
)

// parse splits text into documents, leaving out the empty ones.
func parse(text string) ([]document, error) {
	var documents []document
	line := 1
	for _, chunk := range separator.Split(text, -1) {
		// Comments are dropped from the front, but not the indentation of the first line.
		content := len(preamble.FindString(chunk))
		start := strings.LastIndex(chunk[:content], "\n") + 1
		if content < len(chunk) {
			parseChunk := parseYAML
			if chunk[content] == '{' || chunk[content] == '[' {
				parseChunk = parseJSON
			}
			found, err := parseChunk(chunk[start:], line+strings.Count(chunk[:start], "\n"))
			if err != nil {
				return nil, err
			}
			documents = append(documents, found...)
		}
		line += strings.Count(chunk, "\n")
	}
	return documents, nil
}

// parseYAML uses kubectl's parser, so that words such as "no" mean what they would in a cluster.
func parseYAML(text string, line int) ([]document, error) {
	if err := sizelimit.CheckYAML(text, sizelimit.MaxAliasedFile); err != nil {
		return nil, atLine(err, line)
	}
	convert := yaml.YAMLToJSONStrict
	if strings.Contains(text, "<<:") {
		// The strict parser takes overriding a merged key for a duplicate.
		convert = yaml.YAMLToJSON
	}
	data, err := convert([]byte(text))
	if err != nil {
		return nil, atLine(err, line)
	}
	doc, err := decodeValue(data, line)
	return []document{doc}, err
}

// atLine restates a YAML error, whose lines count from the document's start, with the file's line numbers.
func atLine(err error, first int) error {
	message := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), "unmarshal errors:")
	message = strings.Join(strings.Fields(message), " ")
	if !lineNumber.MatchString(message) {
		return fmt.Errorf("line %d: %s", first, message)
	}
	return errors.New(lineNumber.ReplaceAllStringFunc(message, func(match string) string {
		n, _ := strconv.Atoi(strings.Trim(match, "line :"))
		return fmt.Sprintf("line %d:", first+n-1)
	}))
}

// parseJSON reads values that follow one another, as jq prints them.
func parseJSON(text string, line int) ([]document, error) {
	var documents []document
	decoder := json.NewDecoder(strings.NewReader(text))
	for position := 0; ; position = int(decoder.InputOffset()) {
		rest := text[position:]
		blank := preamble.FindString(rest)
		if len(blank) == len(rest) {
			return documents, nil
		}
		start := line + strings.Count(blank, "\n")

		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			// YAML's flow style begins as JSON does.
			if position == 0 {
				if flow, yamlErr := parseYAML(text, line); yamlErr == nil {
					return flow, nil
				}
			}
			return nil, jsonError(rest, line)
		}
		doc, err := decodeValue(raw, start)
		if err != nil {
			return nil, err
		}
		documents = append(documents, doc)
		line = start + strings.Count(string(raw), "\n")
	}
}

// jsonError locates the error in text. A Decoder's offsets are not exact after its first value.
func jsonError(text string, line int) error {
	err := cmp.Or(json.Unmarshal([]byte(text), new(json.RawMessage)), io.ErrUnexpectedEOF)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line += strings.Count(text[:max(syntax.Offset-1, 0)], "\n")
	}
	return fmt.Errorf("line %d: %w", line, err)
}

func decodeValue(data []byte, line int) (document, error) {
	doc := document{line: line}
	duplicates, err := strictjson.UnmarshalStrict(data, &doc.value, strictjson.DisallowDuplicateFields)
	if err := cmp.Or(err, cmp.Or(duplicates...)); err != nil {
		return doc, fmt.Errorf("line %d: %w", line, err)
	}
	return doc, nil
}
