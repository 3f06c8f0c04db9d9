package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/render"
)

const hidden = "***"

var (
	// secretValue is a secret within one of the secret files.
	secretValue = regexp.MustCompile(`(?m)([\w+/.~-]{16,})=*(?:";)?$`)
	// typedSecret is one that the operator wrote into a further line or a URL, rather than a placeholder for one.
	typedSecret = regexp.MustCompile(`(?im)^([-+ ]*\s*(?:\S*(?:secret|password|token|_key)\S*|s3|presigned|header\S*\s+\S*(?:authorization|key|secret|token|cookie)\S*)[ \t]+)[^{\s].*$` +
		`|(://[^/\s:@]*:)[^/\s@]+(@)|()\$2[aby]\$\S+`)
)

// mask hides every secret that the run has seen, and keeps what a server sent from steering the terminal.
func (r *run) mask(text string) string {
	for _, secret := range r.known {
		text = strings.ReplaceAll(text, secret, hidden)
	}
	return strings.Map(func(c rune) rune {
		if unicode.IsPrint(c) || c == '\n' || c == '\t' {
			return c
		}
		return unicode.ReplacementChar
	}, text)
}

func (r *run) masked(err error) error { return errors.New(r.mask(err.Error())) }

// learnSecrets has mask hide what the secret ones among the files hold.
func (r *run) learnSecrets(files ...render.File) {
	for _, file := range files {
		if !file.Secret || strings.HasSuffix(file.Path, ".key") { // That half of a key is public, and names its zone.
			continue
		}
		for line := range strings.Lines(file.Content) {
			if match := secretValue.FindStringSubmatch(line); match != nil && !strings.HasPrefix(line, "ACME_CA=") {
				r.known = append(r.known, match[1])
			}
		}
	}
}

func hideTyped(text string) string { return typedSecret.ReplaceAllString(text, "$1$2"+hidden+"$3") }

func describeFile(old, wanted render.File) string {
	switch {
	case old.Path == "":
		return fmt.Sprintf("/%s: new\n", wanted.Path)
	case old.Content == wanted.Content:
		return fmt.Sprintf("/%s: mode %o and owner %s\n", wanted.Path, wanted.Mode, wanted.Owner)
	case wanted.Path == caddyEnv:
		return fmt.Sprintf("/%s:\n%s", wanted.Path, regexp.MustCompile(`=.*`).ReplaceAllString(changedLines(old.Content, wanted.Content), "="+hidden))
	case wanted.Secret:
		return fmt.Sprintf("/%s: another secret\n", wanted.Path)
	}
	return fmt.Sprintf("/%s:\n%s", wanted.Path, hideTyped(changedLines(old.Content, wanted.Content)))
}

// changedLines leaves out a line that has only moved.
func changedLines(old, wanted string) string {
	return cmp.Or(linesOnlyIn(old, wanted, "-")+linesOnlyIn(wanted, old, "+"), "  the same lines, in another order\n")
}

func linesOnlyIn(text, other, sign string) string {
	others := map[string]int{}
	for line := range strings.Lines(other) {
		others[line]++
	}
	var only strings.Builder
	for line := range strings.Lines(text) {
		others[line]--
		if others[line] < 0 {
			fmt.Fprintf(&only, "  %s %s\n", sign, strings.TrimSpace(line))
		}
	}
	return only.String()
}
