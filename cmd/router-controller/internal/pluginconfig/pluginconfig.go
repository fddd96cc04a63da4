// Package pluginconfig decides which EndpointPickerConfig the endpoint picker runs with, and brings
// a config and flags that were written for an older picker up to the version that will read them.
//
// It is pure: words and text go in, and words come out.
package pluginconfig

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/internal/sizelimit"
	"github.com/quartet-serving/quartet/shared/problem"
)

const (
	// InvalidSchedulerConfig is the reason of every problem that this package returns.
	InvalidSchedulerConfig = reasons.InvalidSchedulerConfig
	// VersionAnnotation says, on the picker's pods, which version's config they read.
	VersionAnnotation = "app.kubernetes.io/version"
	// TokenizerModelPath is where a tokenizer finds the model's files, and so what it calls the model.
	TokenizerModelPath = "/mnt/models/base"
	// MaxText is the longest config, before and after the edits.
	MaxText = sizelimit.MaxPluginConfig

	configField   = "spec.router.scheduler.config"
	defaultField  = "the default config"
	templateField = "spec.router.scheduler.template"
)

// The flags that give a config. Early pickers spelt them in camel case.
var (
	textFlags = []string{"config-text", "configText"}
	fileFlags = []string{"config-file", "configFile"}
)

// Input is all that the config depends on.
type Input struct {
	CommandLine CommandLine
	// Flags are added to the command line once it is known not to end in a flag that lacks its value.
	Flags []string
	// Text is what scheduler.config holds or refers to, if anything.
	Text string
	// Version is the picker's. If it is unknown, nothing is upgraded.
	Version Version
	// Shape chooses the default config.
	Shape Shape
	// ModelTLS says that the model pods serve their metrics over https.
	ModelTLS bool
	// TokenizerURL is where the tokenizer listens, if one runs.
	TokenizerURL string
}

// Output is how to start the picker.
type Output struct {
	// CommandLine includes the config.
	CommandLine CommandLine
	// SidecarObsolete says that this picker has no use for a tokenizer container in its own pod.
	SidecarObsolete bool
	// Warnings name what was written but has no effect, or should be rewritten.
	Warnings []string
}

// edit is a config and a command line on their way through the upgrades.
type edit struct {
	Output
	// doc is nil if the config is in a file, which only the picker can read.
	doc     document
	version Version
}

// HasConfig reports whether a command line names a config.
func (c CommandLine) HasConfig() bool {
	_, given := c.Value(slices.Concat(textFlags, fileFlags)...)
	return given
}

// Resolve returns the command line with the config that applies. Every error is a problem.
func Resolve(in Input) (Output, error) {
	e := &edit{Output: Output{CommandLine: in.CommandLine.Clone()}, version: in.Version}
	if flag := in.CommandLine.dangling(slices.Concat(textFlags, fileFlags)); flag != "" {
		return Output{}, problem.New(InvalidSchedulerConfig, "%s passes %s without a value; give one, or remove the flag", templateField, flag)
	}
	e.CommandLine.Args = append(e.CommandLine.Args, in.Flags...)
	text, field := e.choose(in)
	if field != "" {
		var err error
		if e.doc, err = parse(text); err != nil {
			return Output{}, problem.New(InvalidSchedulerConfig, "%s is not an EndpointPickerConfig: %.500s", field, err)
		}
	}
	original := e.doc.encoded()
	if err := e.upgrade(); err != nil {
		return Output{}, err
	}
	if in.ModelTLS {
		e.scrapeOverTLS()
	}
	if e.doc == nil {
		return e.Output, nil
	}
	if in.TokenizerURL != "" {
		e.useTokenizer(in.TokenizerURL, field)
	}
	// A config that needed no change keeps its author's comments and order.
	if !bytes.Equal(e.doc.encoded(), original) {
		text = e.doc.String()
	}
	if len(text) > MaxText {
		return Output{}, problem.New(InvalidSchedulerConfig, "%s: %v", field, errTooLong)
	}
	e.CommandLine.set(text, textFlags...)
	return e.Output, nil
}

// choose returns the config's text and the field that it came from, or nothing for a file.
func (e *edit) choose(in Input) (text, field string) {
	given, hasText := e.CommandLine.Value(textFlags...)
	_, hasFile := e.CommandLine.Value(fileFlags...)
	switch {
	case in.Text != "":
		if hasText || hasFile {
			e.warn("the config flag in %s has no effect, since %s is set; remove one of them", templateField, configField)
			e.CommandLine.Remove(slices.Concat(textFlags, fileFlags)...)
		}
		return in.Text, configField
	case hasText:
		return given, "--config-text in " + templateField
	case hasFile:
		return "", ""
	}
	return defaultConfig(in.Shape, e.version).String(), defaultField
}

func (e *edit) warn(format string, args ...any) {
	e.Warnings = append(e.Warnings, fmt.Sprintf(format, args...))
}

// scrapeOverTLS tells the picker to read the model servers' metrics over https, unless its owner
// has said how.
func (e *edit) scrapeOverTLS() {
	_, given := e.CommandLine.Value(schemeFlag)
	switch {
	case given:
	case e.version.before(v010):
		e.CommandLine.Args = append(e.CommandLine.Args, "--"+schemeFlag+"=https")
	case e.doc == nil:
		e.warn("the model pods use https, which cannot be written into the scheduler's --config-file; "+
			"give plugin %s the parameter scheme: https there", metricsSource)
	default:
		source := e.doc.ensure(metricsSource)
		if scheme := source.child(keyParameters).setDefault("scheme", "https"); scheme != "https" {
			e.warn("the model pods use https, but plugin %s has another scheme and will read no metrics; remove that parameter", metricsSource)
		}
	}
}

func (e *edit) useTokenizer(url, field string) {
	if field == defaultField && e.version.since(v1) {
		e.doc.ensure(tokenProducer)
	}
	producers := e.doc.ofType(tokenProducer)
	if len(producers) == 0 {
		e.warn("nothing calls the tokenizer, because %s has no plugin %s; set %s with that plugin, or remove spec.router.scheduler.tokenizer",
			field, tokenProducer, configField)
	}
	for _, producer := range producers {
		parameters := producer.child(keyParameters)
		parameters.setDefault("modelName", TokenizerModelPath)
		parameters.child("vllm").setDefault("url", url)
	}
}
