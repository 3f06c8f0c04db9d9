package zonefile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/miekg/dns"
)

// entry is one record or directive as it was written. The library's parser tells no line of a record
// that it accepts, and accepts some that mean something else than their writer did.
type entry struct {
	line     int
	indented bool // so it has the owner of the record before
	words    []string
	comment  string
	// cut is set if a comment begins in the middle of an unquoted word, as in v=DMARC1;p=none.
	cut bool
}

var quoted = regexp.MustCompile(`"(\\.|[^"\\])*"`)

// token is a word, a comment, or any other single character. A word may have quoted parts, as in alpn="h2".
var token = regexp.MustCompile(`(` + quoted.String() + `|\\.|[^ \t"();\\])+|;.*|[^ \t]`)

// unquoted returns what stands outside quotes.
func unquoted(text string) string { return quoted.ReplaceAllString(text, "") }

// split finds the entries. One may span lines within parentheses.
func split(text string) ([]entry, *lineError) {
	var entries []entry
	depth := 0
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if depth == 0 {
			entries = append(entries, entry{line: i + 1, indented: strings.IndexAny(line, " \t") == 0})
		}
		opened, err := entries[len(entries)-1].add(line)
		depth += opened
		if err == nil && depth < 0 {
			err = errors.New("a ) has no ( before it")
		}
		if err != nil {
			return nil, &lineError{i + 1, err}
		}
	}
	if depth > 0 {
		return nil, &lineError{entries[len(entries)-1].line, errors.New("a ( is not closed")}
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return len(e.words) == 0 }), nil
}

// add takes the words of a line, and returns how many parentheses it leaves open.
func (e *entry) add(line string) (opened int, err error) {
	for _, at := range token.FindAllStringIndex(line, -1) {
		switch word := line[at[0]:at[1]]; {
		case word == "(":
			opened++
		case word == ")":
			opened--
		case word == `"` || word == `\`:
			return 0, fmt.Errorf(`a %s is left open; a text stands between two " on one line`, word)
		case word[0] == ';':
			e.comment += word
			e.cut = e.cut || at[0] > 0 && !strings.ContainsAny(line[at[0]-1:at[0]], " \t\"()")
		case strings.ContainsFunc(unquoted(word), func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }):
			return 0, fmt.Errorf(`%+.60q is not plain ASCII; use plain spaces and "straight quotes", and the xn-- form of a name`, word)
		default:
			e.words = append(e.words, word)
		}
	}
	return opened, nil
}

func (e entry) isDirective() bool { return !e.indented && e.words[0][0] == '$' }

var ttlOrClass = regexp.MustCompile(`(?i)^(\d[\dsmhdw]*|IN|AWS)$`)

// typeIndex returns where a record's type stands among its words, or their number if it has none.
func (e entry) typeIndex() int {
	i := 1
	if e.indented {
		i = 0
	}
	for i < len(e.words) && ttlOrClass.MatchString(e.words[i]) {
		i++
	}
	return i
}

// aliasTypes are what DNS hosts call a name that has the addresses of another.
var aliasTypes = []string{"ALIAS", "ANAME"}

// standard returns the entry as one line for the parser. If it is a DNS host's own kind of address
// record, the line only holds its place.
func (e entry) standard() (line string, hostsOwn bool, err error) {
	if e.isDirective() {
		return e.directive()
	}
	i := e.typeIndex()
	if i+1 >= len(e.words) {
		return "", false, errors.New("this is no whole record; write its name, type and value, as in `www A 192.0.2.1`, or put ; before a comment")
	}
	head, kind, data := slices.Clone(e.words[:i]), strings.ToUpper(e.words[i]), e.words[i+1:]
	if e.indented {
		head = slices.Insert(head, 0, "")
	}
	// GoDaddy ends the names of SRV records with ".@", and Route 53 writes a wildcard in octal.
	head[0] = strings.Replace(strings.TrimSuffix(head[0], ".@"), `\052`, "*", 1)
	_, known := dns.StringToType[kind]
	switch {
	case slices.Contains(aliasTypes, kind) || kind == "A" && slices.Contains([]string{"Parked", "WebsiteBuilder"}, data[0]):
		return head[0] + " A 0.0.0.0", true, nil
	case !known && !strings.HasPrefix(kind, "TYPE"):
		return "", false, fmt.Errorf("%.40q is no standard type of record; a record begins with its name at the start of the line, and a comment with ;", e.words[i])
	case (kind == "TXT" || kind == "SPF") && !e.isWholeText(data):
		return "", false, errors.New(`put "quotes" around this text, one at each end; outside them it loses its spaces, and all that follows a ;`)
	}
	return strings.Join(slices.Concat(head, e.words[i:]), " "), false, nil
}

// isWholeText takes quoted strings, or one bare word.
func (e entry) isWholeText(data []string) bool {
	text := strings.Join(data, "")
	return unquoted(text) == "" || unquoted(text) == text && len(data) == 1 && !e.cut
}

func (e entry) directive() (line string, hostsOwn bool, err error) {
	switch name := strings.ToUpper(e.words[0]); {
	case name == "$ORIGIN" && len(e.words) == 2: // Some hosts leave out the final dot.
		return name + " " + dns.Fqdn(e.words[1]), false, nil
	case name == "$TTL" && len(e.words) == 2 && ttlOrClass.MatchString(e.words[1]):
		return name + " " + e.words[1], false, nil
	}
	return "", false, fmt.Errorf("%.60q is not `$ORIGIN NAME` or `$TTL TIME`, the only directives that are read; write out the records", strings.Join(e.words, " "))
}
