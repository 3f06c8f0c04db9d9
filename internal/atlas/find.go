package atlas

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const (
	// A place is taken to be meant if it is this many times the size of each far namesake.
	// The smaller lead also holds over a town that is no city.
	leadInWorld   = 10
	leadInCountry = 5
	leadOfRegion  = 50 // since people name cities more often
	// Namesakes within nearKm are one place, as far as the choice of an edge goes.
	nearKm = 100
	// A town of wellKnown people keeps its name from a larger one that has it only as another name.
	wellKnown = 15_000

	maxChoices    = 8
	maxTextLength = 200
)

// UnsureError is a text that names no one place.
type UnsureError struct {
	Reason  string  // reads on into the choices, if there are any
	Choices []Place // the likeliest first
}

func (e *UnsureError) Error() string {
	if len(e.Choices) == 0 {
		return e.Reason
	}
	var texts []string
	for _, p := range e.Choices {
		text := fmt.Sprintf("%q", p.Query())
		if startsWithDigit(p.Query()) {
			text += " for " + p.String()
		}
		texts = append(texts, text)
	}
	return e.Reason + " " + strings.Join(texts, " or ")
}

// Find reads a town or a position as people write it: "München", "Dallas, TX", "50.11, 8.68" or "41.88° N, 87.63° W".
func Find(text string) (Position, error) {
	place, err := read(text, KindTown)
	return place.Position, err
}

// Lookup is like Find, but reads regions and countries too.
func Lookup(text string) (Place, error) { return read(text, KindCountry) }

// TownIn reads the fields of a geofeed. The country is an upper-case code. The region is a
// code or a name, and is ignored if the atlas lacks it.
func TownIn(country, region, name string) (Place, bool) {
	within := regions()[country][NameKey(region)]
	return choose(filter(index()[NameKey(name)], func(m match) bool {
		return m.Kind == KindTown && m.Country == country && (within == nil || m.Region == "" || m.Region == within.Region)
	}))
}

// read considers the kinds of place up to widest.
func read(text string, widest Kind) (Place, error) {
	if len(text) > maxTextLength {
		return Place{}, fmt.Errorf("%.40q… is too long for a place", text)
	}
	text = strings.Join(strings.Fields(text), " ")
	matches := matchesOf(text, widest)
	isName := strings.ContainsFunc(text, unicode.IsLetter) && len(matches) > 0
	if startsWithDigit(text) && !isName {
		position, err := parsePosition(text)
		return Place{Position: position}, err
	}
	if place, ok := choose(matches); ok {
		return place, nil
	}
	if len(matches) > 0 {
		return Place{}, &UnsureError{fmt.Sprintf("%q could be several %s. Did you mean", text, plural(matches)), places(matches)}
	}
	if similar := similarTo(text, widest); len(similar) > 0 {
		return Place{}, &UnsureError{fmt.Sprintf("%q is not a known %s. Did you mean", text, noun[widest]), places(similar)}
	}
	return Place{}, &UnsureError{Reason: fmt.Sprintf("%q is not a known %s; name a larger one nearby, or %s", text, noun[widest], positionHint)}
}

var noun = map[Kind]string{KindTown: "town", KindCountry: "place"}

func plural(matches []match) string {
	if slices.ContainsFunc(matches, func(m match) bool { return m.Kind != KindTown }) {
		return "places"
	}
	return "cities"
}

// reading is one way to cut a text into a name and the area that holds it.
type reading struct {
	key  string
	area []string
}

// readings puts the longest name first. A comma ends a name, unless nothing fits that way, as in "Washington, D.C.".
func readings(text string) []reading {
	var all []reading
	if name, area, ok := strings.Cut(text, ","); ok {
		all = append(all, reading{NameKey(name), withoutPostcode(words(area))})
	}
	whole := words(text)
	for n := len(whole); n > 0; n-- {
		all = append(all, reading{keyOf(whole[:n]), withoutPostcode(whole[n:])})
	}
	return all
}

func withoutPostcode(area []string) []string {
	return slices.DeleteFunc(slices.Clone(area), func(word string) bool { return len(word) > 3 && startsWithDigit(word) })
}

func (r reading) fits(m match, widest Kind) bool { return m.Kind <= widest && m.liesIn(r.area) }

// matchesOf returns the places that a text could mean, largest first.
func matchesOf(text string, widest Kind) []match {
	for _, r := range readings(text) {
		matches := filter(index()[r.key], func(m match) bool { return r.fits(m, widest) })
		if len(matches) > 0 {
			slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.Population, a.Population) })
			return withoutCitiesRegions(withoutNicknames(matches, r.key))
		}
	}
	return nil
}

// withoutNicknames leaves a name to the city that bears it. Tijuana was once called Zaragoza, but nobody means it so.
// A larger town stays if the name is another spelling of its own, or a part of that.
func withoutNicknames(matches []match, key string) []match {
	bearer := slices.IndexFunc(matches, func(m match) bool { return m.isCity() && m.ownName })
	return filter(matches, func(m match) bool {
		if bearer < 0 || m.ownName || m.Kind != KindTown {
			return true
		}
		own := NameKey(m.Name)
		return m.Population > matches[bearer].Population && (strings.Contains(own, key) || slips([]rune(own), []rune(key)) <= maxSlips)
	})
}

// withoutCitiesRegions leaves Berlin the city, and drops the state around it.
func withoutCitiesRegions(matches []match) []match {
	return filter(matches, func(area match) bool {
		return area.Kind != KindRegion || !slices.ContainsFunc(matches, func(m match) bool { return m.standsFor(area) })
	})
}

func (m match) standsFor(region match) bool {
	return m.isCity() && m.Country == region.Country && (m.Region == region.Region || m.Km(region.Position) <= nearKm)
}

// choose returns the one of some matches, largest first, that is beyond doubt.
func choose(matches []match) (Place, bool) {
	if len(matches) == 0 {
		return Place{}, false
	}
	if i := slices.IndexFunc(matches, func(m match) bool { return m.Kind == KindCountry && m.ownName }); i >= 0 {
		return *matches[i].Place, true
	}
	first, lead := matches[0], leadInCountry
	if slices.ContainsFunc(matches, func(m match) bool { return m.Country != first.Country }) {
		lead = leadInWorld
	}
	if slices.ContainsFunc(matches[1:], func(m match) bool { return m.rivals(first, lead) }) {
		return Place{}, false
	}
	return *first.Place, true
}

// rivals reports whether someone who wrote their common name may well have meant m, and not the larger place.
func (m match) rivals(larger match, lead int) bool {
	switch {
	case m.Km(larger.Position) <= nearKm, larger.Kind == KindCountry && m.Country == larger.Country:
		return false
	case larger.Kind == KindTown && !larger.isCity():
		return true // Size says little about which small town has the data centre.
	case larger.ownName && !m.ownName:
		return false
	case larger.Kind == KindTown && !larger.ownName && m.ownName && m.Population >= wellKnown:
		return true
	case m.Kind == KindTown && !m.isCity():
		lead = leadInCountry
	case larger.Kind == KindRegion:
		lead = leadOfRegion
	}
	return larger.Population < lead*m.Population
}

func filter(matches []match, keep func(match) bool) []match {
	return slices.DeleteFunc(slices.Clone(matches), func(m match) bool { return !keep(m) })
}

func places(matches []match) []Place {
	var all []Place
	for _, m := range matches[:min(len(matches), maxChoices)] {
		all = append(all, *m.Place)
	}
	return all
}
