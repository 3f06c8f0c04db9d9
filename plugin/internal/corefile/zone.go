package corefile

import (
	"fmt"
	"strings"

	"github.com/geoedge/geoedge/plugin/internal/config"
	"github.com/geoedge/geoedge/plugin/internal/status"
)

func (p *blockParser) https(args []string) error {
	if args = splitCommas(args); len(args) == 0 {
		args = []string{"h3", "h2"}
	}
	if isOff(args) {
		return nil
	}
	for _, arg := range args {
		id := strings.ToLower(arg)
		if !alpnPattern.MatchString(id) {
			return fmt.Errorf("%q is not the ALPN ID of an HTTP version, such as h3, h2 or http/1.1", arg)
		}
		p.block.ALPN = appendNew(p.block.ALPN, id)
	}
	p.steering.HTTPS = true
	return nil
}

func (p *blockParser) nameserver(args []string) error {
	if looksLikeAddress(args[0]) {
		return fmt.Errorf(`%q is not a host name; write "nameserver HOST [ADDRESS...]"`, args[0])
	}
	host, err := parseServerName(args[0])
	if err != nil {
		return err
	}
	ns := config.Nameserver{Host: host, At: p.at}
	for _, arg := range splitCommas(args[1:]) {
		addr, err := parseAddress(arg)
		if err != nil {
			return fmt.Errorf("%w; each name server needs a line of its own", err)
		}
		ns.Addrs = appendNew(ns.Addrs, addr)
	}
	p.block.Nameservers = append(p.block.Nameservers, ns)
	return nil
}

func (p *blockParser) whoami(args []string) error {
	if len(args) > 0 && !isOff(args) {
		return fmt.Errorf(`%q is not "off"; write "whoami" or "whoami off"`, args[0])
	}
	p.block.Whoami = len(args) == 0
	return nil
}

func (p *blockParser) status(args []string) (err error) {
	if isOff(args) {
		return nil
	}
	for _, arg := range splitCommas(args[1:]) {
		host, err := parseHost(arg)
		if err != nil {
			return fmt.Errorf(`%w; write "status ADDRESS [HOST...]", as in "status :8053 status.example.org"`, err)
		}
		p.block.StatusHosts = append(p.block.StatusHosts, strings.TrimSuffix(host, "."))
	}
	p.block.StatusAt = p.at
	p.block.Status, err = status.ParseAddress(args[0])
	return err
}
