package bench_test

import (
	"fmt"
	"slices"
	"strings"
)

const (
	panelWidth, barWidth, labelWidth = 200, 140, 170
	rowHeight, titleHeight           = 22, 44
	ourColour, theirColour           = "#2563eb", "#9ca3af"
)

// plot draws a panel of bars for each figure. Each kind of service has its own scale, from zero.
func (r *report) plot() string {
	panels := []struct {
		title string
		value func(x figures, services int) float64
	}{
		{"Time per service, ms", func(x figures, services int) float64 { return 1000 * x.seconds / float64(services) }},
		{"Requests per service", func(x figures, _ int) float64 { return x.requests }},
		{"CPU per service, ms", func(x figures, _ int) float64 { return x.cpuMillis }},
		{"Peak memory, MiB", func(x figures, _ int) float64 { return x.peakMiB }},
	}
	var body strings.Builder
	text := func(x, y int, attributes, content string) {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, attributes, content)
	}
	for i, panel := range panels {
		text(labelWidth+i*panelWidth, 26, `font-weight="bold"`, panel.title)
	}
	y := titleHeight
	for _, bars := range r.bars() {
		for row, b := range bars {
			top := y + row*rowHeight
			text(labelWidth-10, top+13, `text-anchor="end"`, b.label)
			for i, panel := range panels {
				value, longest := panel.value(b.figures, b.services), 0.0
				for _, other := range bars {
					longest = max(longest, panel.value(other.figures, other.services))
				}
				left, width := labelWidth+i*panelWidth, max(1, int(barWidth*value/longest))
				fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"16\" fill=%q/>\n", left, top, width, b.colour)
				text(left+width+6, top+13, "", fmt.Sprintf("%.0f", value))
			}
		}
		y += (len(bars) + 1) * rowHeight
	}
	text(labelWidth, y+4, `fill="#6b7280"`, "Shorter is better. KServe's figures come from a separate run.")
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13">`+"\n"+
		`<rect width="100%%" height="100%%" fill="white"/>`+"\n%s</svg>\n", labelWidth+len(panels)*panelWidth, y+rowHeight, &body)
}

type bar struct {
	label, colour string
	services      int
	figures
}

// bars has a group for each kind of service, with KServe's first.
func (r *report) bars() (groups [][]bar) {
	var kinds []string
	for _, f := range r.Fleets {
		if !slices.Contains(kinds, f.Kind) {
			theirs := &fleetResult{Kind: f.Kind, Services: baseSize}
			kinds, groups = append(kinds, f.Kind), append(groups, []bar{{"KServe, " + theirs.String(), theirColour, baseSize, kserve[f.Kind]}})
		}
		i := slices.Index(kinds, f.Kind)
		groups[i] = append(groups[i], bar{"Quartet, " + f.String(), ourColour, f.Services, f.figures()})
	}
	return groups
}
