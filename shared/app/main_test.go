package app

import (
	"errors"
	"strings"
	"testing"
)

func TestABadCommandLineNamesItsFaultAndExitsWith2(t *testing.T) {
	for line, want := range map[string]string{
		"--worker=2":                       "-worker",
		"--workers=0":                      "at least 1",
		"--watch-namespaces=A":             "not the name of a namespace",
		"--leader-elect-lease-duration=1s": "at least 3s",
		"rendre":                           `unknown command "rendre"`,
		"render":                           "give -f FILE",
	} {
		t.Run(line, func(t *testing.T) {
			err := dispatch(Component{Name: "test"}, strings.Fields(line))
			if !errors.Is(err, errUsage) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want a usage error with %q", err, want)
			}
		})
	}
}
