package ledger

import (
	"fmt"
	"strings"
)

// Tally is how far an edge knows a history's purges.
type Tally struct {
	History string

	// Announced purges have had their time to reach every edge, so one that lacks them has
	// missed them. Those up to Latest may still be on their way.
	Announced, Latest uint64
}

// Statement is what an edge knows of its own history, and of those of the edges that it has met.
type Statement struct {
	Own    Tally
	Others []Tally
}

func (s Statement) all() []Tally { return append([]Tally{s.Own}, s.Others...) }

// String is the form for a header: "HISTORY ANNOUNCED LATEST, …", the edge's own first.
func (s Statement) String() string {
	var texts []string
	for _, t := range s.all() {
		texts = append(texts, fmt.Sprintf("%s %d %d", t.History, t.Announced, t.Latest))
	}
	return strings.Join(texts, ", ")
}

// ParseStatement reads what String wrote.
func ParseStatement(header string) (Statement, bool) {
	var tallies []Tally
	for text := range strings.SplitSeq(header, ",") {
		var t Tally
		if _, err := fmt.Sscanf(text, "%64s %d %d", &t.History, &t.Announced, &t.Latest); err != nil {
			return Statement{}, false
		}
		tallies = append(tallies, t)
	}
	return Statement{tallies[0], tallies[1:]}, true
}
