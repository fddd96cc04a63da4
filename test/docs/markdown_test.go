// Package docs_test holds the manual to the code and to itself. It reads files, and builds and runs nothing.
package docs_test

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/quartet-serving/quartet/test/toolchain"
)

var repo = os.DirFS(toolchain.RepoRoot())

var (
	fenced   = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan = regexp.MustCompile("`([^`\n]+)`")
	heading  = regexp.MustCompile(`(?m)^(#+) (.+)$`)
)

// prose returns a page without its fenced blocks, whose comments would pass for headings.
func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := fs.ReadFile(repo, page)
	if err != nil {
		t.Fatal(err)
	}
	return fenced.ReplaceAllString(string(text), "")
}

// section returns what is under a heading, with its subsections.
func section(t *testing.T, text, title string) string {
	t.Helper()
	for _, h := range heading.FindAllStringSubmatchIndex(text, -1) {
		if text[h[4]:h[5]] != title {
			continue
		}
		body, level := text[h[1]:], h[3]-h[2]
		for _, next := range heading.FindAllStringSubmatchIndex(body, -1) {
			if next[3]-next[2] <= level {
				return body[:next[0]]
			}
		}
		return body
	}
	t.Fatalf("there is no heading %q", title)
	return ""
}

// rows returns the cells of every table whose first column has that title.
func rows(text, firstColumn string) (found [][]string) {
	for block := range strings.SplitSeq(text, "\n\n") {
		lines := strings.Split(strings.TrimSpace(block), "\n")
		if !strings.HasPrefix(lines[0], "| "+firstColumn+" |") {
			continue
		}
		for _, line := range lines[2:] {
			cells := strings.Split(strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|"), "|")
			for i := range cells {
				cells[i] = strings.TrimSpace(cells[i])
			}
			found = append(found, cells)
		}
	}
	return found
}

func pages(t *testing.T) []string {
	t.Helper()
	top, _ := fs.Glob(repo, "*.md")
	manual, _ := fs.Glob(repo, "docs/*.md")
	if len(top) == 0 || len(manual) == 0 {
		t.Fatalf("found the pages %v and %v", top, manual)
	}
	return slices.Concat(top, manual)
}
