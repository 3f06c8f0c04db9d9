package corefile

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/geoedge/geoedge/plugin/internal/config"
)

const defaultNotifyDelay = 2 * time.Minute

func (p *blockParser) notify(args []string) error {
	if isOff(args) {
		return nil
	}
	if strings.Contains(args[0], "://") {
		return errors.New("a webhook's URL is a secret, so put it in a file and name that file here")
	}
	text, err := p.readSecret(args[0], "a webhook's URL")
	if err != nil {
		return err
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsFunc(text, unicode.IsSpace) {
		return fmt.Errorf("%s must hold a URL alone, without quotes or spaces, such as https://ntfy.sh/my-topic", p.path(args[0]))
	}
	p.block.Notify = &config.Notify{URL: text, After: defaultNotifyDelay}
	if len(args) == 1 {
		return nil
	}
	p.block.Notify.After, err = parseDuration(args[1])
	if err == nil && p.block.Notify.After < time.Second {
		return fmt.Errorf("%q is too short a delay; the least is 1s", args[1])
	}
	return err
}
