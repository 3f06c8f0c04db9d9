package urllist

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestListsAsPeopleSaveThem(t *testing.T) {
	const plain = "https://media.example.org/a-1.png\n/my%20files/%C3%A9.png?w=1\n"
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(plain)
		return text
	}
	for name, list := range map[string]string{
		"plain":            plain,
		"CRLF":             strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(plain, "\n", "\r"),
		"no last line end": strings.TrimSpace(plain),
		"byte-order mark":  "\ufeff" + plain,
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"padding":          "\n\t " + strings.ReplaceAll(plain, "\n", "\u00a0\t\n\n "),
		"comments":         "# a list\n" + strings.ReplaceAll(plain, "\n", " # old\n") + "  # the end\n",
		"letter case":      "HTTPS://Media.Example.ORG/a-1.png\n/my%20files/%C3%A9.png?w=1",
		"as typed":         "https://media.example.org/a-1.png#top\n\"/my files/é.png?w=1\"",
	} {
		if got, err := Read(strings.NewReader(list)); err != nil || !slices.Equal(got, strings.Fields(plain)) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"url":                                   "is not a URL like",
		"media.example.org/a.png":               "is not a URL like",
		"//media.example.org/a.png":             "is not a URL like",
		"s3://bucket/a.png":                     "is not a URL like",
		"https://u:hidden@example.org/a":        "user name or password",
		"<https://media.example.org/a.png>":     "is not a URL like",
		"/a.png\t1234":                          `has "\t"; give one URL a line`,
		`"/a.png","1234"`:                       `has "\""`,
		"/a.png /b.png":                         `has " /"`,
		"https://a.example/a https://b.example": `has " https://"`,
		"/a−1.png":                              `has "\u2212"`,
		"/a–1.png":                              `has "\u2013"`,
		"/a\u00a0b.png":                         `has "\u00a0"`,
		"/a\u200bb.png":                         `has "\u200b"`,
		"/caf\xe9.png":                          `has "\xe9"; give one URL a line, in UTF-8`,
		"/100%.png":                             "%25",
	} {
		urls, err := Read(strings.NewReader("/fine.png\r\n" + line))
		if urls != nil || err == nil || !strings.HasPrefix(err.Error(), "line 2: ") || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q: got %q, %v; want an error on line 2 with %q", line, urls, err, want)
		}
	}
	if _, err := Read(strings.NewReader("/\x00a\x00")); err == nil || !strings.Contains(err.Error(), "in UTF-8") {
		t.Errorf("UTF-16 without a mark: got %v", err)
	}
	if _, err := Read(strings.NewReader(strings.Repeat("bad\n", 25))); err == nil || !strings.HasSuffix(err.Error(), "and 15 more lines") {
		t.Errorf("25 bad lines: got %v", err)
	}
}

func TestCleanKeepsCharactersApartFromTheirEscapes(t *testing.T) {
	for text, want := range map[string]string{
		"/a/*": "/a/*", "/a/%2A": "/a/%2A", "/é b/*": "/%C3%A9%20b/*", "/é b/%2a": "/%C3%A9%20b/%2a", "/a,b+c.png": "/a,b+c.png",
		"/é%2Fb/@c|d": "/%C3%A9%2Fb/@c|d",
	} {
		if got, err := Clean(text); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}
