package fleetfile

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// parseWebhook takes a URL, or the path of a file that holds one, so that a fleet.yaml in git need not.
// It never quotes the URL.
func (f *Fleet) parseWebhook(text string) (string, error) {
	const wanted = "a webhook's whole URL, such as https://ntfy.sh/my-topic"
	if strings.Contains(text, "://") {
		if !isWebhook(text) {
			return "", errors.New("expected " + wanted)
		}
		return text, nil
	}
	path, err := f.parsePath(text)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%w; expected %s, or a file that holds one", err, wanted)
	}
	content, _, err = transform.Bytes(textunicode.BOMOverride(transform.Nop), content)
	text = strings.TrimSpace(string(content))
	if err != nil || !isWebhook(text) {
		return "", fmt.Errorf("%s must hold only %s", path, wanted)
	}
	return text, nil
}

func isWebhook(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Hostname() != "" && !strings.ContainsFunc(text, unicode.IsSpace)
}
