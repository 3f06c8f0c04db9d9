package corefile

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/geoedge/geoedge/plugin/internal/config"
	"github.com/geoedge/geoedge/plugin/internal/health"
	"github.com/geoedge/geoedge/plugin/internal/reports"
)

const maxSecretSize = 4 << 10

// readSecret never quotes the file's text.
func (p *blockParser) readSecret(name, what string) (string, error) {
	content, err := p.readFile(name, maxSecretSize)
	if err != nil {
		return "", err
	}
	content, _, err = transform.Bytes(textunicode.BOMOverride(transform.Nop), content)
	secret := strings.TrimSpace(string(content))
	if err != nil || secret == "" || strings.ContainsFunc(secret, unicode.IsControl) {
		return "", fmt.Errorf("%s must hold %s alone, as one line of UTF-8", p.path(name), what)
	}
	return secret, nil
}

func (p *blockParser) reports(args []string) error {
	secret, err := p.readSecret(args[0], "the edges' report_secret")
	p.block.Reports = &reports.Source{Secret: secret}
	return err
}

// finishReports joins reports to the health check, which may be written after it.
func (p *blockParser) finishReports() error {
	b, at := p.block, p.seen["reports"]
	if b.Reports == nil {
		return nil
	}
	u, _, err := health.ParseURL(p.check.URL)
	if err != nil || u.Scheme == "tcp" {
		return at.Wrap(errors.New(`reports needs a line such as "health https://media.example.org/_media_cache/health", whose scheme, host and port it uses`))
	}
	if u.Scheme == "http" && slices.ContainsFunc(b.Targets, mayBePublic) {
		log.Warningf("%s: the report secret goes to the edges unencrypted; give health an https:// URL unless the network is private", at)
	}
	b.Reports.Check = p.check
	return nil
}

func mayBePublic(t config.Targets) bool {
	return len(t.Hosts) > 0 || slices.ContainsFunc(t.Addrs, func(a netip.Addr) bool { return !a.IsPrivate() && !a.IsLoopback() })
}
