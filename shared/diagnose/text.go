package diagnose

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/quartet-serving/quartet/shared/api"
)

const (
	maxWords = 600
	maxLines = 4
)

var (
	// volatile matches what differs between two runs that fail alike: colours, times, process and
	// request ids, and addresses of memory and of ephemeral ports.
	volatile = regexp.MustCompile(strings.Join([]string{
		`\x1b\[[0-9;]*[A-Za-z]`,
		`\[?((\d{4}[-/])?\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)?\]?`,
		`\(?\w* ?pid=\d+\)?`,
		`\(Request ID: [^)]*\)`,
		`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
		`( at )?0x[0-9a-f]{6,}`,
	}, "|"))
	// userInfo and query are where a URL carries a password or a signature.
	userInfo = regexp.MustCompile(`(://)[^/\s@]+@`)
	query    = regexp.MustCompile(`(https?://[^\s?]+)\?[^\s'")]+`)

	httpStatus = regexp.MustCompile(`^[45]\d\d$`)
	count      = regexp.MustCompile(`^\d+ `)
	amounts    = regexp.MustCompile(`,? ?(used|available): [\w./=,-]*\w`)
	podName    = regexp.MustCompile(`^pods? "[^"]*" is forbidden: `)
	backOff    = regexp.MustCompile(`^Back-off pulling image "[^"]*"(: (ErrImagePull: )?)?`)
)

// LastWords reduces a termination message, often the tail of a log, to the lines that say what
// went wrong.
func LastWords(message string) string {
	var lines []string
	for line := range strings.Lines(message) {
		// Indented lines are the frames of a stack trace.
		if clean := scrub(line); clean != "" && !strings.HasPrefix(line, "  ") && !strings.HasPrefix(clean, "Traceback") {
			lines = append(lines, clean)
		}
	}
	if len(lines) == 0 {
		lines = []string{scrub(message)}
	}
	lines = lines[max(len(lines)-maxLines, 0):]
	words := strings.Join(lines, " | ")
	if len(words) > maxWords {
		words = "..." + strings.ToValidUTF8(words[len(words)-maxWords:], "")
	}
	return words
}

func scrub(text string) string {
	text = query.ReplaceAllString(userInfo.ReplaceAllString(volatile.ReplaceAllString(text, ""), "$1"), "$1")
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

// Steady returns next, with the message of previous if the two tell the same story. No list of
// patterns covers all that a program may print, so words with digits in them are not compared, HTTP
// statuses aside, and a message that only lost its detail is no news.
func Steady(previous *api.Condition, next api.Condition) api.Condition {
	if previous == nil || previous.Reason != next.Reason || !slices.Contains(precedence, next.Reason) {
		return next
	}
	head, _, _ := strings.Cut(next.Message, ": ")
	was, is := skeleton(previous.Message), skeleton(next.Message)
	if strings.HasPrefix(previous.Message, head) && len(is) <= len(was) && slices.Equal(was[:len(is)], is) {
		next.Message = previous.Message
	}
	return next
}

func skeleton(message string) []string {
	words := strings.FieldsFunc(message, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.DeleteFunc(words, func(word string) bool {
		return strings.ContainsFunc(word, unicode.IsDigit) && !httpStatus.MatchString(word)
	})
}
