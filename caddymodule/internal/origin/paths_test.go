package origin

import (
	"strings"
	"testing"
)

func TestPathsOfABucketsKey(t *testing.T) {
	for _, c := range []struct{ origin, key, want string }{
		{"https://s3.example.net/media", "a/b.png", "/a/b.png"},
		{"https://s3.example.net/media", "media/b.png", "/media/b.png"},
		{"https://s3.example.net/media/public/", "public/b.png", "/b.png"},
		{"https://s3.example.net/media/public", "publicity/b.png", ""},
		{"https://s3.example.net/media/public", "private/b.png", ""},
		{"https://s3.example.net/other", "b.png", ""},
		{"https://media.s3.example.net", "a/b.png", "/a/b.png"},
		{"https://media.s3.example.net/public", "public/b.png", "/b.png"},
		{"https://f000.example.net/file/media/public", "public/b.png", "/b.png"},
		{"https://rgw.example.net/tenant:media", "b.png", "/b.png"},
		{"https://files.example.net/public", "public/b.png", "/b.png"},
		{"https://files.example.net", "b.png", "/b.png /media/b.png"},
		{"https://media.example.net/media", "media/b.png", "/b.png /media/b.png"},
	} {
		o, err := Parse(c.origin)
		if got := strings.Join((&Client{Origins: []Origin{o}}).PathsOf("media", c.key), " "); err != nil || got != c.want {
			t.Errorf("%s has %s at %q, %v; want %q", c.origin, c.key, got, err, c.want)
		}
	}
}
