package atlas

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

var (
	plainLetters = strings.NewReplacer("ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ð", "d", "ħ", "h", "ı", "i", "þ", "th", "&", " and ")
	umlauts      = strings.NewReplacer("ä", "ae", "ö", "oe", "ü", "ue")
	fullForms    = map[string]string{"st": "saint", "ste": "sainte", "sankt": "saint", "ft": "fort", "mt": "mount", "the": ""}
)

// words drops what people type differently: case, accents and punctuation.
func words(text string) []string {
	bare := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Mn, unicode.Cf) || strings.ContainsRune("'’‘ʻʼ", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(text))
	return strings.FieldsFunc(plainLetters.Replace(bare), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// NameKey is equal for two spellings of one name: "St. Louis" and "saint-louis".
func NameKey(name string) string { return keyOf(words(name)) }

func keyOf(words []string) string {
	if len(words) == 0 {
		return ""
	}
	var key strings.Builder
	last := len(words) - 1 // which stays as it is, since MT is also Montana
	for _, word := range words[:last] {
		if full, ok := fullForms[word]; ok {
			word = full
		}
		key.WriteString(word)
	}
	return key.String() + words[last]
}

// match is a place that goes by some name.
type match struct {
	*Place
	ownName bool // as against a translation, a former name, a code, or the first words of a longer name
}

// nameIndex holds the places of each name's key.
type nameIndex map[string][]match

var index = sync.OnceValue(func() nameIndex {
	x := nameIndex{}
	people := map[string]int{}
	for _, t := range towns() {
		people[t.Country] += t.Population
		x.addTown(t)
	}
	for _, code := range slices.Sorted(maps.Keys(countries())) {
		x.addCountry(countries()[code], people[code])
		for _, key := range slices.Sorted(maps.Keys(regions()[code])) {
			if r := regions()[code][key]; key == NameKey(r.Region) && len(r.towns) > 0 {
				x.addRegion(r)
			}
		}
	}
	return x
})

func (x nameIndex) addTown(t *town) {
	short, _, _ := strings.Cut(t.Name, ",")
	x.add(&t.Place, true, t.Name, short, umlauts.Replace(t.Name))
	if t.isCity() {
		if r := regions()[t.Country][NameKey(t.Region)]; r != nil && slices.Contains(t.otherNames, r.Name) {
			x.add(&t.Place, true, r.Name) // which is English, as Geneva is for Genève
		}
		all := words(t.Name)
		for n := 1; n < len(all); n++ { // Frankfurt am Main is called Frankfurt.
			x.add(&t.Place, false, strings.Join(all[:n], " "))
		}
	}
	x.add(&t.Place, false, t.otherNames...)
}

func (x nameIndex) addRegion(r *region) {
	x.add(&r.Place, true, r.Name, r.Country+"-"+r.Region)
	x.add(&r.Place, false, r.otherNames...)
	if slices.Contains([]string{"US", "CA", "AU"}, r.Country) { // where people write the codes in addresses
		x.add(&r.Place, false, r.Region)
	}
}

func (x nameIndex) addCountry(info CountryInfo, population int) {
	country := &Place{Position: Position{info.Lat, info.Lon}, Kind: KindCountry, Name: info.Name, Country: info.Code, Population: population}
	_, short, _ := strings.Cut(info.Name, " of the ")
	x.add(country, true, info.Name)
	x.add(country, false, info.Code, short)
	x.add(country, false, countryNames()[info.Code]...)
}

// add must be given all the names of one place before the next's.
func (x nameIndex) add(p *Place, own bool, names ...string) {
	for _, name := range names {
		key := NameKey(name)
		if known := x[key]; key != "" && (len(known) == 0 || known[len(known)-1].Place != p) {
			x[key] = append(known, match{p, own})
		}
	}
}

// liesIn reports whether words name the place's region, its country, or the one and then the other.
func (p Place) liesIn(words []string) bool {
	for split := range len(words) + 1 {
		region, country := words[:split], words[split:]
		if (len(region) == 0 || p.hasRegion(keyOf(region))) && (len(country) == 0 || p.hasCountry(keyOf(country))) {
			return true
		}
	}
	return false
}

func (p Place) hasRegion(key string) bool {
	if p.Kind != KindTown {
		return false
	}
	if _, ok := p.sovereign(); ok && p.isCountry(key) {
		return true
	}
	r := regions()[p.Country][NameKey(p.Region)]
	return r != nil && (r.isCalled(key) || key == NameKey(p.Country+p.Region))
}

func (p Place) hasCountry(key string) bool {
	sovereign, _ := p.sovereign()
	return p.Kind != KindCountry && p.isCountry(key) || Place{Country: sovereign}.isCountry(key)
}

func (p Place) isCountry(key string) bool {
	return slices.ContainsFunc(index()[key], func(m match) bool { return m.Kind == KindCountry && m.Country == p.Country })
}

// sovereign returns the country of which the place's own is a territory.
func (p Place) sovereign() (string, bool) {
	for region, code := range territories {
		if code == p.Country {
			return region[:2], true
		}
	}
	return "", false
}
