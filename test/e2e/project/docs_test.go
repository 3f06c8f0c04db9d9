package project

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

// pages returns the text of every Markdown file, by its path in the checkout.
func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	rig.Check(t, fs.WalkDir(os.DirFS(rig.Root(t)), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case filepath.Ext(path) == ".md":
			texts[path] = recipe.File(t, path)
		}
		return nil
	}))
	return texts
}

// forEachBlock runs a subtest for each of the docs' code blocks in a language.
func forEachBlock(t *testing.T, language string, load func(t *testing.T, block string)) {
	count := 0
	for path, text := range pages(t) {
		for i, match := range regexp.MustCompile("(?is)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
			count++
			t.Run(fmt.Sprintf("%s block %d", path, i+1), func(t *testing.T) { load(t, match[1]) })
		}
	}
	if count == 0 {
		t.Fatalf("the docs have no %s block", language)
	}
}

// validateCaddyfile provisions every module, but listens nowhere and asks no CA or origin.
func validateCaddyfile(t *testing.T, caddyfile string) {
	edge := rig.NewEdge(t, "127.0.0.1", rig.Port(t))
	edge.Env = []string{"TSIG_SECRET=" + recipe.Secret, "PURGE_SECRET=" + recipe.PurgeSecret, "CERTIFICATE_SECRET=" + recipe.CertificateSecret, "S3_KEY=key", "S3_SECRET=secret", "LINK_SECRET=secret"}
	rig.WriteFile(t, filepath.Join(edge.Dir, "Caddyfile"), rig.Localize(t, caddyfile))
	rig.MustRun(t, edge.Command("validate", "--config", "Caddyfile"))
}

func TestEveryCaddyfileInTheDocsLoads(t *testing.T) {
	t.Parallel()
	forEachBlock(t, "caddyfile", validateCaddyfile)
}

func TestEveryCorefileInTheDocsAnswers(t *testing.T) {
	t.Parallel()
	forEachBlock(t, "corefile", func(t *testing.T, block string) {
		name := regexp.MustCompile(`(?m)^([a-z][a-z.]+)[a-z. ]* \{`).FindStringSubmatch(block)[1]
		zones := recipe.FromText(t, onLoopback(t, block))
		const emptyZone = "@ 60 SOA ns1.example.com. hostmaster.example.com. 1 1h 10m 2w 60\n@ 60 NS ns1.example.com.\n"
		zones.Files["db.example.org"], zones.Files["media.example.org.zone"] = emptyZone, emptyZone

		if reply := zones.Start().Ask(name, dns.TypeA, "129.187.0.0/24"); len(rig.Addresses(reply)) == 0 {
			t.Errorf("%s has no address:\n%s", name, reply)
		}
	})
}

// onLoopback rewrites whatever a Corefile would listen on or look up.
func onLoopback(t *testing.T, corefile string) string {
	resolver := recipe.ServeDNS(t, func(w dns.ResponseWriter, query *dns.Msg) {
		_ = w.WriteMsg(new(dns.Msg).SetRcode(query, dns.RcodeNameError)) // An unanswered lookup does as well.
	})
	for _, rewrite := range [][2]string{
		{`(?m)^\s*(bind|resolver) .*$`, ""},
		{`(?m)^[a-z][a-z. ]+ \{$`, "${0}\nbind {$$IP}"},
		{`(?m)^\s*geoedge.*\{$`, "${0}\nresolver " + resolver},
		{`(?m)^(\s*health https://[a-z.]+)/`, fmt.Sprintf("${1}:%d/", rig.Port(t))},
		{`(?m)^(\s*status) .*$`, "${1} " + rig.Addr("127.0.0.1", rig.Port(t))},
	} {
		corefile = regexp.MustCompile(rewrite[0]).ReplaceAllString(corefile, rewrite[1])
	}
	return corefile
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	texts := pages(t)
	for path, text := range texts {
		for _, link := range regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(text, -1) {
			target, anchor := path, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(filepath.Join(rig.Root(t), target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", path, target)
			} else if anchor != "" && !hasHeading(texts[target], anchor) {
				t.Errorf("%s links to %s#%s, which has no such heading", path, target, anchor)
			}
		}
	}
}

func hasHeading(page, anchor string) bool {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		if strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}
