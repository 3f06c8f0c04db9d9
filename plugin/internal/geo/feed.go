package geo

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/geoedge/geoedge/internal/atlas"
	"github.com/geoedge/geoedge/plugin/internal/ipmap"
)

const (
	maxFeedSize = 64 << 20

	feedNeeded = `a geofeed is needed, with lines such as "192.0.2.0/24,US,US-CA,San Jose,"`
)

// feed is the content of a geofeed (RFC 8805).
type feed struct {
	prefixes []netip.Prefix
	places   map[netip.Prefix]Place // with a position only where the city is known

	skipped   int
	firstSkip error
}

func (f *feed) String() string {
	text := fmt.Sprintf("%d prefixes", len(f.prefixes))
	if f.skipped > 0 {
		text += fmt.Sprintf("; skipped %d lines, first %v", f.skipped, f.firstSkip)
	}
	return text
}

// loadFeed reads the version of a geofeed that has the stamp.
func loadFeed(name string, stamp os.FileInfo) (*layer, error) {
	data, err := readFile(name, maxFeedSize, feedNeeded)
	if err != nil {
		return nil, err
	}
	f, err := parseFeed(data)
	if err != nil {
		return nil, err
	}
	return &layer{File: File{Name: name}, feed: f, stamp: stamp}, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// parseFeed skips bad lines, but refuses a file that has no others, such as a failed download.
func parseFeed(data []byte) (*feed, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	text := lineEnds.Replace(string(data))
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("is empty; " + feedNeeded)
	}
	f := &feed{places: map[netip.Prefix]Place{}}
	buffer, number := bufio.NewReader(nil), 0
	for line := range strings.Lines(text) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if strings.Trim(line, ", \t\n") == "" {
			continue
		}
		// Each line is read alone, so that a stray quote cannot swallow the rest of the file.
		buffer.Reset(strings.NewReader(line))
		reader := csv.NewReader(buffer)
		reader.LazyQuotes, reader.TrimLeadingSpace = true, true
		fields, err := reader.Read()
		if err == nil {
			err = f.add(fields)
		}
		if err != nil {
			f.skipped++
			if f.firstSkip == nil {
				f.firstSkip = fmt.Errorf("line %d: %w", number, err)
			}
		}
	}
	if len(f.prefixes) == 0 && f.skipped > 0 {
		return nil, fmt.Errorf("has no usable line (%w); %s", f.firstSkip, feedNeeded)
	}
	return f, nil
}

func (f *feed) add(fields []string) error {
	var columns [4]string // prefix, country, region, city
	for i := range min(len(fields), len(columns)) {
		columns[i] = strings.TrimSpace(fields[i])
	}
	prefix, err := parseFeedPrefix(columns[0])
	if err != nil {
		return err
	}
	if len(fields) == 1 {
		return fmt.Errorf("%s has no country", prefix)
	}
	if _, repeated := f.places[prefix]; repeated {
		return fmt.Errorf("%s is repeated", prefix)
	}
	place, err := parseFeedPlace(strings.ToUpper(columns[1]), strings.ToUpper(columns[2]), columns[3])
	if err != nil {
		return err
	}
	f.prefixes, f.places[prefix] = append(f.prefixes, prefix), place
	return nil
}

func parseFeedPrefix(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if addr, bareErr := netip.ParseAddr(text); bareErr == nil {
		prefix, err = addr.Prefix(addr.BitLen())
	}
	switch addr := prefix.Addr(); {
	case err != nil:
		return prefix, fmt.Errorf("%.60q is not an IP prefix followed by a comma", text)
	case prefix != prefix.Masked():
		return prefix, fmt.Errorf("%s has bits set past its length", prefix)
	case addr.Is4In6():
		return netip.PrefixFrom(addr.Unmap(), prefix.Bits()-addr.BitLen()+addr.Unmap().BitLen()), nil
	}
	return prefix, nil
}

var feedRegion = regexp.MustCompile(`^(?:([A-Z]{2})-)?([A-Z0-9]{1,3})$`)

// parseFeedPlace uses a region that is no code only to tell the city from its namesakes.
func parseFeedPlace(country, region, city string) (Place, error) {
	var code string
	if parts := feedRegion.FindStringSubmatch(region); parts != nil {
		owner := cmp.Or(parts[1], country)
		country, code = cmp.Or(country, owner), parts[2]
		if territory, ok := atlas.Territory(owner, code); ok && (country == owner || country == territory) {
			country, code = territory, ""
		} else if owner != country {
			return Place{}, fmt.Errorf("the region %s is not in %.20q", region, country)
		}
	}
	if country == "" || country == "ZZ" { // the publisher declines to say
		return Place{}, nil
	}
	if _, ok := atlas.Country(country); !ok {
		return Place{}, fmt.Errorf("%.20q is not a two-letter ISO 3166 country code", country)
	}
	place := Place{Country: CodeOf(country), Region: CodeOf(code)}
	if c, ok := atlas.TownIn(country, cmp.Or(code, region), city); ok {
		place = place.withPosition(c.Lat, c.Lon)
	}
	return place, nil
}

// feedTable joins one family of the feeds. The longest prefix wins, and then the first feed.
func feedTable(feeds []*feed, family Family) Table {
	var places placeSet
	var spans []ipmap.Span
	for i, f := range feeds {
		for _, prefix := range f.prefixes {
			outranked := false
			for _, earlier := range feeds[:i] {
				_, has := earlier.places[prefix]
				outranked = outranked || has
			}
			if FamilyOf(prefix.Addr()) == family && !outranked {
				spans = append(spans, ipmap.Covering(prefix, places.index(f.places[prefix])))
			}
		}
	}
	return Table{ipmap.Nested(spans), places.all()}
}
