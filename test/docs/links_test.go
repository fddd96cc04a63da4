package docs_test

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	repoPath    = regexp.MustCompile(`^(\./)?(charts|cmd|docs|examples|hack|shared|test)/[\w./-]*$`)
)

// anchors gives a page's headings the names that GitHub does.
func anchors(text string) (names []string) {
	times := map[string]int{}
	for _, h := range heading.FindAllStringSubmatch(text, -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[2]), ""), " ", "-")
		if times[name]++; times[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, times[name]-1)
		}
		names = append(names, name)
	}
	return names
}

// links returns a page's relative links, as paths from the repository's root with any anchor.
func links(t *testing.T, page string) (targets []string) {
	t.Helper()
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			targets = append(targets, page+target)
		case !strings.Contains(target, "://"):
			targets = append(targets, path.Join(path.Dir(page), target))
		}
	}
	return targets
}

func TestEveryLinkLeadsToAFileAndAHeading(t *testing.T) {
	for _, page := range pages(t) {
		for _, target := range links(t, page) {
			file, anchor, _ := strings.Cut(target, "#")
			if _, err := fs.Stat(repo, file); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, file)
			} else if anchor != "" && !slices.Contains(anchors(prose(t, file)), anchor) {
				t.Errorf("%s links to %s, which has no such heading", page, target)
			}
		}
	}
}

func TestEveryPathThatAPageNamesExists(t *testing.T) {
	for _, page := range pages(t) {
		// This one names a folder of another project.
		text := strings.ReplaceAll(prose(t, page), "`cmd/epp`", "")
		for _, span := range codeSpan.FindAllStringSubmatch(text, -1) {
			if _, err := fs.Stat(repo, path.Clean(strings.TrimSuffix(span[1], "..."))); repoPath.MatchString(span[1]) && err != nil {
				t.Errorf("%s names %s, which does not exist", page, span[1])
			}
		}
	}
}

func TestTheREADMELeadsToEveryPage(t *testing.T) {
	listed := links(t, "README.md")
	for _, page := range pages(t) {
		if page != "README.md" && !slices.Contains(listed, page) {
			t.Errorf("README.md has no link to %s", page)
		}
	}
}

func TestSomePageLeadsToEveryExample(t *testing.T) {
	var linked []string
	for _, page := range pages(t) {
		linked = append(linked, links(t, page)...)
	}
	examples, _ := fs.Glob(repo, "examples/*/*.yaml")
	if len(examples) == 0 {
		t.Fatal("found no example")
	}
	for _, example := range examples {
		if !slices.Contains(linked, example) {
			t.Errorf("no page links to %s", example)
		}
	}
}
