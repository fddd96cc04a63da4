package health

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/quartet-serving/quartet/internal/reasons"
	"github.com/quartet-serving/quartet/shared/api"
)

const (
	maxExcerpt = 600
	maxLines   = 4

	containerIDLength = 64
)

var (
	colour = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)
	// logPrefix is what vLLM and PyTorch put before each line, those of a stack trace included.
	logPrefix = regexp.MustCompile(`^(\(\w+ pid=\d+\) )?(\[rank\d+\]: )?([A-Z]+ \d\d-\d\d [\d:.]+ \[[^\]]*\] )?`)
	// filler matches the frames of a stack trace, the lines that join traces, and progress bars.
	filler = regexp.MustCompile(`^(  |\t|Traceback |During handling of the above|The above exception was)|\d%\|`)
	// volatile matches what differs between two runs that fail alike: times, process and request
	// ids, and addresses in memory.
	volatile = regexp.MustCompile(strings.Join([]string{
		`\[?((\d{4}[-/])?\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)?\]?`,
		`\(?\w* ?pid=\d+\)?`,
		`\(Request ID: [^)]*\)`,
		`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
		`( at )?0x[0-9a-f]{6,}`,
	}, "|"))
	// secrets match credentials, after a first group that stays. A URL's password may hold a slash,
	// which a port cannot, and Python prints a signed URL without its scheme and host.
	secrets = []*regexp.Regexp{
		regexp.MustCompile(`(://)([^/\s:]+:\d*[^\d/\s]\S*|[^/\s]+)@`),
		regexp.MustCompile(`(/[^\s?]*)\?[^\s'")]+`),
		regexp.MustCompile(`(Bearer) [\w.~+/=-]{16,}`),
		regexp.MustCompile(`\b(hf_)[A-Za-z0-9]{30,}`),
	}

	httpStatus = regexp.MustCompile(`^[45]\d\d$`)
	count      = regexp.MustCompile(`^\d+ `)
	amounts    = regexp.MustCompile(`,? ?(used|available): [\w./=,-]*\w`)
	podName    = regexp.MustCompile(`^pods? "[^"]*" is forbidden: `)
	backOff    = regexp.MustCompile(`^Back-off pulling image "[^"]*"(: (ErrImagePull: )?)?`)
)

// LogExcerpt reduces a termination message, often the tail of a log, to the lines that say what
// went wrong.
func LogExcerpt(message string) string {
	var lines []string
	for line := range strings.FieldsFuncSeq(colour.ReplaceAllString(message, ""), func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = logPrefix.ReplaceAllString(line, "")
		if clean := scrub(line); clean != "" && !filler.MatchString(line) {
			lines = append(lines, clean)
		}
	}
	if len(lines) == 0 {
		lines = []string{scrub(message)}
	}
	lines = lines[max(len(lines)-maxLines, 0):]
	words := strings.Join(lines, " | ")
	if len(words) > maxExcerpt {
		words = "..." + strings.ToValidUTF8(words[len(words)-maxExcerpt:], "")
	}
	return words
}

func scrub(text string) string {
	text = colour.ReplaceAllString(text, "")
	for _, secret := range secrets {
		text = secret.ReplaceAllString(text, "$1")
	}
	text = volatile.ReplaceAllString(text, "")
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

// pullDetail gives the same for a failed pull and for the back-off after it.
func pullDetail(message string) string { return scrub(backOff.ReplaceAllString(message, "")) }

// schedulingCauses drops the counts of nodes from "0/3 nodes are available: 3 Insufficient cpu. preemption: ...".
func schedulingCauses(message string) string {
	message, _, _ = strings.Cut(message, " preemption:")
	if _, rest, ok := strings.Cut(message, "nodes are available: "); ok {
		message = rest
	}
	message, _, _ = strings.Cut(message, ". no new claims to deallocate")
	causes := strings.Split(strings.TrimRight(message, ". ,"), ", ")
	for i, cause := range causes {
		causes[i] = count.ReplaceAllString(cause, "")
	}
	slices.Sort(causes)
	return strings.Join(causes, ", ")
}

func withoutCounts(message string) string {
	return scrub(amounts.ReplaceAllString(podName.ReplaceAllString(message, ""), ""))
}

// changing matches the parts of a rejection that differ from one attempt to the next.
var changing = regexp.MustCompile(`, used: [^ ]+|0x[0-9a-f]{6,}`)

// SteadyError quotes the API server's rejection of a write, in the same words at each attempt.
func SteadyError(err error) string {
	return fmt.Sprintf("%.1500s", changing.ReplaceAllString(err.Error(), ""))
}

// Steady returns next, with the message of previous if the two describe the same failure. No list of
// patterns covers all that a program may print, so words with digits in them are not compared, except
// HTTP statuses. A message that has only lost its quotation also counts as the same.
func Steady(previous *api.Condition, next api.Condition) api.Condition {
	if previous == nil || previous.Reason != next.Reason || !slices.Contains(precedence, next.Reason) {
		return next
	}
	head, _, _ := strings.Cut(next.Message, ": ")
	alike := slices.Equal(stableWords(previous.Message, next.Reason), stableWords(next.Message, next.Reason))
	if strings.HasPrefix(previous.Message, head) && (alike || (next.Message == head && next.Reason != reasons.OutOfMemory)) {
		next.Message = previous.Message
	}
	return next
}

func stableWords(message, reason string) []string {
	words := strings.FieldsFunc(message, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.DeleteFunc(words, func(word string) bool {
		if reason == reasons.ContainerConfigError {
			// Here the kubelet names a Secret or a key, digits and all. Only a container's id varies.
			return len(word) == containerIDLength
		}
		return strings.ContainsFunc(word, unicode.IsDigit) && !httpStatus.MatchString(word)
	})
}
