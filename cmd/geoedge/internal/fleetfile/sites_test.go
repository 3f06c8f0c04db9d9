package fleetfile

import (
	"reflect"
	"strings"
	"testing"
)

const sitesSample = `sites:
  - name: media.example.org
    origin: https://s3.example.net/my-bucket
  - name: blog.example.org
    aliases: [www.example.org]
    folder: public
    caddy: |
      redir /old /post/ 301
  - name: social.example.net
    proxy: https://origin.example.net
    cache: ["/packs/*", "/assets/*"]
    health_object: /health
    media_cache: |
      max_ttl 1h
http3: true
servers:
  - {id: fra, at: Frankfurt, addresses: ["2001:db8::1", 192.0.2.1], nameserver: ns1.example.org}
  - {id: sin, at: Singapore, addresses: [203.0.113.1], ssh: "ssh://admin@[2001:db8::2]:2222"}
`

func editedSites(t *testing.T, old, replacement string) []byte {
	t.Helper()
	if !strings.Contains(sitesSample, old) {
		t.Fatalf("the sample has no %q", old)
	}
	return []byte(strings.Replace(sitesSample, old, replacement, 1))
}

func TestSitesOfEachKind(t *testing.T) {
	want := []Site{
		{Name: "media.example.org", Origins: []string{"https://s3.example.net/my-bucket"}},
		{Name: "blog.example.org", Aliases: []string{"www.example.org"}, Folder: "cdn/public", Caddy: []string{"redir /old /post/ 301"}},
		{
			Name: "social.example.net", Proxy: "https://origin.example.net", Cache: []string{"/packs/*", "/assets/*"},
			HealthObject: "/health", MediaCache: []string{"max_ttl 1h"},
		},
	}
	for _, content := range [][]byte{
		[]byte(sitesSample),
		editedSites(t, "[www.example.org]", "WWW.example.org."),
		editedSites(t, "folder: public", "folder: ./public/"),
		editedSites(t, "https://origin.example.net", "HTTPS://origin.example.net/"),
		editedSites(t, `["/packs/*", "/assets/*"]`, "/packs/*, /assets/*"),
	} {
		f := mustParse(t, content)
		if !reflect.DeepEqual(f.Sites, want) || !f.HTTP3 {
			t.Errorf("got %+v from:\n%s", f, content)
		}
		if first, second := f.Servers[0].Destination(), f.Servers[1].Destination(); first != "root@192.0.2.1" || second != "ssh://admin@[2001:db8::2]:2222" {
			t.Errorf("the destinations are %s and %s", first, second)
		}
	}
}

func TestTheShortFormIsOneSite(t *testing.T) {
	servers := sample[strings.Index(sample, "servers:"):]
	for _, kind := range []string{"origin: https://s3.example.net/b", "folder: public", "proxy: https://origin.example.net"} {
		long := mustParse(t, []byte("sites:\n  - name: a.example.org\n    "+kind+"\n"+servers))
		if short := mustParse(t, []byte("name: a.example.org\n"+kind+"\n"+servers)); !reflect.DeepEqual(short.Sites, long.Sites) {
			t.Errorf("got %+v, want %+v", short.Sites, long.Sites)
		}
	}
}

func TestRefusedSites(t *testing.T) {
	for _, c := range [][3]string{
		{"http3: true", "name: b.example.org", "2: with sites, a site's keys"},
		{"http3: true", "folder: public", "2: with sites, a site's keys"},
		{"- name: media.example.org\n    origin", "- origin", "2: this site has no name"},
		{"    folder: public\n", "", "4: blog.example.org needs exactly one of"},
		{"folder: public", "folder: public\n    proxy: https://a.example.net", "4: blog.example.org needs exactly one of"},
		{"folder: public", "folder: public\n    cache: /*", "4: blog.example.org has cache"},
		{"folder: public", "folder: ~/public", "6: folder: only a shell knows the ~"},
		{"www.example.org", "media.example.org", "4: media.example.org is already a name of the site on line 2"},
		{"www.example.org", `"*.example.org"`, `5: aliases: "*.example.org" is not a whole host name`},
		{"origin.example.net", "origin.example.net/app", `10: proxy: "https://origin.example.net/app" has a path`},
		{"https://origin.example.net", "localhost:3000", `10: proxy: "localhost:3000" is not a URL`},
		{"origin.example.net", "Social.example.net:8443", "9: social.example.net would be fetched from social.example.net"},
		{"s3.example.net", "social.example.net", "2: media.example.org would be fetched from social.example.net"},
		{"origin.example.net", "blog.example.org", "9: social.example.net would be fetched from blog.example.org"},
		{"folder: public", "folder: public\n    health_object: /a%22%0Asite", "4: the health_object of blog.example.org"},
		{"folder: public", "folder: public\n    health_object: /%7Benv.PURGE_SECRET%7D", "4: the health_object of blog.example.org"},
		{"folder: public", "folder: public\n    health_object: /%2e%2e/next", "4: the health_object of blog.example.org"},
		{"/packs/*", "packs/*", `11: cache: "packs/*" is not a path`},
		{"/packs/*", "/packs/", `write "/packs/*"`},
		{"/packs/*", "/{env.PURGE_SECRET}", "11: cache:"},
		{"/post/ 301", "/post/ 301\n      }", "7: caddy: \"}\" closes a block"},
		{`"ssh://admin@[2001:db8::2]:2222"`, "-oProxyCommand=x", "18: ssh:"},
		{`"ssh://admin@[2001:db8::2]:2222"`, "admin@sin:2222", "ssh://admin@192.0.2.1:2222"},
		{`"ssh://admin@[2001:db8::2]:2222"`, "sin -p 2222", "18: ssh:"},
	} {
		if _, err := parse(editedSites(t, c[0], c[1]), "cdn"); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %q: %v; want an error with %q", c[1], err, c[2])
		}
	}
}
