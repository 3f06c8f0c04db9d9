package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/geoedge/geoedge/internal/diagnose"
	"github.com/geoedge/geoedge/plugin/internal/overview"
)

// maxBody keeps a message within what Discord takes (2,000 characters); ntfy takes 4,096 bytes.
const maxBody = 1700

// message is the faults that have begun or ended at about one time.
type message struct {
	begun, ended []overview.Finding
	lasted       time.Duration // the longest of those that ended
	sender       string
}

func (m *message) add(f *fault) {
	if f.present {
		m.begun = append(m.begun, f.Finding)
	} else {
		m.ended, m.lasted = append(m.ended, f.Finding), max(m.lasted, f.last.Sub(f.first))
	}
}

func inOrder(findings []overview.Finding) []overview.Finding {
	return overview.Merge(slices.SortedFunc(slices.Values(findings), func(a, b overview.Finding) int {
		return cmp.Or(cmp.Compare(a.Server, b.Server), slices.Compare(a.Names, b.Names), cmp.Compare(a.Problem, b.Problem))
	}))
}

func (m *message) title() string {
	if len(m.begun) > 0 {
		return "geoedge: " + english.Plural(len(inOrder(m.begun)), "fault", "")
	}
	var start time.Time
	lasted := strings.TrimSpace(humanize.RelTime(start, start.Add(max(m.lasted, time.Second)), "", ""))
	return fmt.Sprintf("geoedge: %s ended after %s", english.Plural(len(inOrder(m.ended)), "fault", ""), lasted)
}

func (m *message) body() string {
	var paragraphs []string
	for _, f := range inOrder(m.begun) {
		paragraphs = append(paragraphs, "🔴 "+describe(f)+"\n"+f.Remedy+".")
	}
	for _, f := range inOrder(m.ended) {
		paragraphs = append(paragraphs, "✅ Ended: "+describe(f))
	}
	var text strings.Builder
	for i, paragraph := range paragraphs {
		if i > 0 && text.Len()+len(paragraph) > maxBody {
			fmt.Fprintf(&text, "And %d more; the status page lists the faults.\n\n", len(paragraphs)-i)
			break
		}
		text.WriteString(paragraph + "\n\n")
	}
	return text.String() + "Seen from " + m.sender
}

// describe keeps a problem, which may quote a server, to one bounded line.
func describe(f overview.Finding) string {
	line := strings.Join(strings.FieldsFunc(fmt.Sprintf("%.300s", f.Problem), unicode.IsControl), " ")
	if len(f.Names) > 0 {
		line += " (" + diagnose.List(f.Names) + ")"
	}
	return line
}
