package workload

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quartet-serving/quartet/internal/podspec"
	"github.com/quartet-serving/quartet/shared/llm"
)

// hasFlag reports whether the user already gives the server a flag. In one, vLLM reads _ as -.
func hasFlag(c *corev1.Container, flag string) bool {
	has := func(text string) bool {
		return strings.Contains(strings.ReplaceAll(text, "_", "-"), strings.ReplaceAll(flag, "_", "-"))
	}
	return slices.ContainsFunc(c.Command, has) || slices.ContainsFunc(c.Args, has) ||
		slices.ContainsFunc(c.Env, func(env corev1.EnvVar) bool { return env.Name == "VLLM_ADDITIONAL_ARGS" && has(env.Value) })
}

// hasHiddenArgs reports whether the server may get flags from a Secret or a ConfigMap.
func hasHiddenArgs(c *corev1.Container) bool {
	return slices.ContainsFunc(c.Env, func(env corev1.EnvVar) bool { return env.Name == "VLLM_ADDITIONAL_ARGS" && env.ValueFrom != nil })
}

// addArgs gives a server flags, as literal words. If early is set, they go before the user's own where they can, so that
// those win. It reports false if args is itself a script, or the script in command never reads them.
func addArgs(c *corev1.Container, early bool, words ...string) bool {
	flag, script := slices.IndexFunc(c.Command, isScriptFlag), ""
	switch {
	case flag < 0 && len(c.Args) > 0 && isScriptFlag(c.Args[0]):
		return false
	case flag < 0:
	case flag == len(c.Command)-1 || !readsArgs.MatchString(c.Command[flag+1]):
		return false
	default:
		script = c.Command[flag+1]
	}
	at := 0
	if script != "" && flag+2 == len(c.Command) && !readsName.MatchString(script) {
		// The first word after a script is its name, and no argument.
		if at = 1; len(c.Args) == 0 {
			c.Args = []string{"--"}
		}
	}
	quote := podspec.Escape
	if parsesAgain.MatchString(script) {
		quote = llm.ShellQuote
	}
	// Args may go on with the command, as with a model's path, or with Python's `-m module`.
	continuesCommand := at < len(c.Args) && (!startsFlags.MatchString(c.Args[at]) || slices.Contains(c.Args, "-m"))
	if !early || continuesCommand {
		at = len(c.Args)
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	c.Args = slices.Insert(c.Args, at, quoted...)
	return true
}

var (
	// isScriptFlag knows a shell's -c among its usual companions, and not vLLM's -cc.
	isScriptFlag = regexp.MustCompile(`^-[eilux]*c[eilux]*$`).MatchString
	readsArgs    = regexp.MustCompile(`\$\{?[@*0-9]`)
	readsName    = regexp.MustCompile(`\$\{?0`)
	// parsesAgain matches a script that may read its arguments as shell words. Any other passes them on as they are.
	parsesAgain = regexp.MustCompile(`\beval\s|\s-[eilux]*c[eilux]*\s`)
	// startsFlags also matches a variable or a quoted word, which usually hold flags.
	startsFlags = regexp.MustCompile(`^\s*([-$'"]|$)`)
)

// stockScript is the line with which the presets' start script reads args as shell words.
const stockScript = `words="own=(${VLLM_ADDITIONAL_ARGS:-}`

var (
	// jsonArgument matches a JSON object or list, alone or after one flag.
	jsonArgument = regexp.MustCompile(`(?s)^(\s*-[\w.+-]+(?:=|\s+)|\s*)([{\[].*[}\]])\s*$`)
	// kubeletVariable may stand for a JSON value, or for part of a string.
	kubeletVariable = regexp.MustCompile(`\$\([\w.-]+\)`)
)

// quoteJSON makes each argument that is JSON one shell word, since the start script would take its quotes
// and commas for the shell's. The kubelet still expands $(NAME) in it.
func quoteJSON(server *corev1.Container) {
	if !slices.ContainsFunc(server.Command, func(word string) bool { return strings.Contains(word, stockScript) }) {
		return
	}
	for i, arg := range server.Args {
		if parts := jsonArgument.FindStringSubmatch(arg); parts != nil && json.Valid([]byte(kubeletVariable.ReplaceAllString(parts[2], "0"))) {
			server.Args[i] = parts[1] + "'" + strings.ReplaceAll(parts[2], "'", `'\''`) + "'"
		}
	}
}
