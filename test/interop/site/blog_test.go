package site_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

// blog is a generated site on a web server of its own.
type blog struct {
	*rig.Edge
	t       *testing.T
	targets []string // worth asking for, whatever they answer
}

const blogConfig = `http://:{$PORT} {
	root www
	header Strict-Transport-Security max-age=31536000
	header Content-Security-Policy "default-src 'self'"
	header +Link "</site.css>; rel=preload; as=style"
	header +Link "</feed.xml>; rel=alternate"
	header /site.css Set-Cookie visitor=1
	header /posts/2/* Set-Cookie visitor=1
	header /site.css Cache-Control "max-age=31536000, immutable"
	redir /old http://{hostport}/posts/1/?{query} permanent
	redir /latest /posts/3/ 302
	redir /elsewhere https://example.net/ 308
	respond /retired "This page has gone" 410
	respond /drafts/* "Not yet" 403
	handle_errors {
		rewrite /404.html
		file_server
	}
	file_server {
		precompressed br zstd gzip
	}
}`

func startBlog(t *testing.T) *blog {
	b := &blog{Edge: rig.StartEdge(t, blogConfig), t: t, targets: []string{
		"/", "/?page=2&lang=en", "/posts/1", "/posts/", "/old?b=1&a=2", "/latest", "/elsewhere", "/retired", "/drafts/4", "/nothing",
	}}
	for _, name := range []string{"index", "404", "posts/1/index", "posts/2/index", "posts/3/index", "größe/index"} {
		b.publish(name+".html", page(name))
	}
	b.targets = append(b.targets, "/posts/1/", "/posts/2/", "/gr%C3%B6%C3%9Fe/")
	b.publish("site.css", "h1 { color: rgb(0, 128, 0) }")
	b.publish("app.js", "fetch('/posts.json').then(r => r.json()).then(posts => { window.posts = posts.length })")
	b.publish("posts.json", "[1, 2, 3]")
	b.publish("feed.xml", `<feed xmlns="http://www.w3.org/2005/Atom"/>`)
	b.publish("logo.svg", `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>`)
	return b
}

func page(title string) string {
	return fmt.Sprintf(`<!doctype html><meta charset="utf-8"><title>%s</title><link rel="icon" href="/logo.svg">
<link rel="stylesheet" href="/site.css"><script src="/app.js" defer></script><h1>%[1]s</h1><img src="/logo.svg">`, title)
}

// publish writes a file, and its three compressed forms.
func (b *blog) publish(name, text string) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte(text)) // a buffer cannot fail
	rig.Check(b.t, zipper.Close())
	// Brotli and zstd each have a kind of block that holds its bytes as they are.
	block := func(header int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(header))[:3] }
	for extension, content := range map[string][]byte{
		"":     []byte(text),
		".gz":  zipped.Bytes(),
		".br":  slices.Concat(block((len(text)-1)<<4|1<<20), []byte(text), []byte{3}),
		".zst": slices.Concat([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, 0x38}, block(len(text)<<3|1), []byte(text)),
	} {
		rig.WriteFile(b.t, filepath.Join(b.Dir, "www", name+extension), string(content))
	}
	b.targets = append(b.targets, "/"+name)
}
