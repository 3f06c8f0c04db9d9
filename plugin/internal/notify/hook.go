package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// hook is a webhook's URL. It is a secret, so no error quotes it.
type hook string

// A redirect would turn the POST into a GET, which succeeds and tells nobody.
var hookClient = &http.Client{
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Slack reads links and mentions within <>, and Mattermost and Discord read a bare @all.
var chatEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

// post sends one request that both kinds of service read. Slack takes the JSON's text, and ignores
// the headers. Those have ntfy, from 2.10 on, show the JSON's message.
func (h hook) post(ctx context.Context, m message) error {
	body, err := json.Marshal(struct {
		Text    string `json:"text"`
		Message string `json:"message"`
	}{chatEscaper.Replace(m.title() + "\n" + m.body()), m.body()})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(h), bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "geoedge-notify")
	request.Header.Set("X-Template", "yes")
	request.Header.Set("X-Message", "{{.message}}")
	request.Header.Set("X-Title", m.title())
	if len(m.begun) > 0 {
		request.Header.Set("X-Priority", "4")
	}
	response, err := hookClient.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("status %d", response.StatusCode)
	}
	return nil
}

func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
