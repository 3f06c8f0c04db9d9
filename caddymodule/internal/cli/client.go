package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"

	"github.com/geoedge/geoedge/caddymodule/internal/admin"
)

// commander is one run of the command.
type commander struct {
	address, config, adapter string
	json                     bool

	in         io.Reader
	out, notes io.Writer
}

// call makes one request of the admin API.
func call[Report any](c *commander, method, route string, body []byte) (report Report, err error) {
	if socket, packaged := packagedSocket(); packaged && os.Getenv("CADDY_ADMIN") == "" {
		caddy.DefaultAdminListen = socket
	}
	if c.address, err = caddycmd.DetermineAdminAPIAddress(c.address, nil, c.config, c.adapter); err != nil {
		return report, fmt.Errorf("finding the admin address: %w", err)
	}
	// Each of Caddy's admin requests has its own client, which would keep its connection.
	headers := map[string][]string{"Connection": {"close"}}
	resp, err := caddycmd.AdminAPIRequest(c.address, method, admin.Prefix+route, headers, bytes.NewReader(body))
	if err != nil {
		return report, c.explain(err)
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(resp.Body).Decode(&report); err != nil {
		return report, fmt.Errorf("%s did not answer as Caddy's admin API does: %w", c.address, err)
	}
	return report, nil
}

// packagedSocket is the admin address that the package's unit sets. Any other Caddy on the machine
// has another name, and the packaged one has no such folder unless that unit is running.
func packagedSocket() (address string, ok bool) {
	const name = "geoedge-caddy"
	program, _ := os.Executable()
	_, err := os.Stat("/run/" + name)
	return "unix//run/" + name + "/admin.sock", err == nil && filepath.Base(program) == name
}

// explain digs the API's own message out of Caddy's error, which is only text.
func (c *commander) explain(err error) error {
	var refusal struct {
		Error string `json:"error"`
	}
	_, body, _ := strings.Cut(err.Error(), ": {")
	_ = json.Unmarshal([]byte("{"+body), &refusal) // any other text leaves it empty
	if refusal.Error != "" {
		return errors.New(refusal.Error)
	}
	return fmt.Errorf("is Caddy running with media_cache, and its admin API at %s? If not, give --address or set CADDY_ADMIN: %w", c.address, err)
}

// show writes a report as JSON, or in the form that forPeople gives it.
func show[Report any](c *commander, report Report, forPeople func(io.Writer, Report)) error {
	var text bytes.Buffer
	if c.json {
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(report); err != nil {
			return err
		}
		_, err := io.WriteString(c.out, escape(text.String(), "\n", jsonEscape))
		return err
	}
	forPeople(&text, report)
	_, err := text.WriteTo(c.out)
	return err
}
