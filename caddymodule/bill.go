package caddymodule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/geoedge/geoedge/caddymodule/internal/instance"
	"github.com/geoedge/geoedge/caddymodule/internal/limits"
)

// TrafficLimit is what a server may send in a month, over all its media_cache sites.
type TrafficLimit struct {
	Size Size `json:"size,omitempty"`
	Day  int  `json:"day,omitempty"`  // On which the month starts, in UTC. Default: 1.
	Stop bool `json:"stop,omitempty"` // Refuse viewers at the limit. Default: serve on.
}

func (l *TrafficLimit) check() error {
	switch {
	case l == nil:
	case l.Size < 1000:
		return fmt.Errorf("traffic_limit is %d bytes, but must be a size like 2TB; is its unit missing?", l.Size)
	case l.Day < 0 || l.Day > 31:
		return fmt.Errorf("traffic_limit: %w", notADay(strconv.Itoa(l.Day)))
	}
	return nil
}

func notADay(text string) error {
	return fmt.Errorf("%+q is not a day of the month from 1 to 31; write SIZE [DAY] [stop]", text)
}

// setTrafficLimit also reads "2 TB" and "2 TB 15".
func setTrafficLimit(h *Handler, args []string) (err error) {
	h.TrafficLimit = new(TrafficLimit)
	size, rest := args[0], args[1:]
	if len(rest) > 0 && strings.EqualFold(rest[len(rest)-1], "stop") {
		h.TrafficLimit.Stop, rest = true, rest[:len(rest)-1]
	}
	if len(rest) > 0 && strings.Trim(size, "0123456789.,") == "" && strings.Trim(rest[0], "0123456789") != "" {
		size, rest = size+" "+rest[0], rest[1:]
	}
	if err := h.TrafficLimit.Size.set(size); err != nil || len(rest) == 0 {
		return err
	}
	day := strings.Join(rest, " ")
	h.TrafficLimit.Day, err = strconv.Atoi(day)
	if err != nil || h.TrafficLimit.Day == 0 {
		return notADay(day)
	}
	return nil
}

func (h *Handler) checkCeilings() error {
	return errors.Join(h.TrafficLimit.check(), checkCeiling("origin_limit", h.OriginLimit), checkCeiling("client_limit", h.ClientLimit))
}

func checkCeiling(option string, size *Size) error {
	if bytes := size.or(limits.MinCharge); bytes < limits.MinCharge {
		return fmt.Errorf("%s is %d bytes, but one request counts as 64KiB; give a size like 10GB, or leave it out for no limit", option, bytes)
	}
	return nil
}

func (h *Handler) ceilings() instance.Ceilings {
	ceilings := instance.Ceilings{Origin: h.OriginLimit.or(0), Client: h.ClientLimit.or(0)}
	if l := h.TrafficLimit; l != nil {
		ceilings.Traffic = limits.Traffic{Bytes: int64(l.Size), Day: l.Day, Stop: l.Stop}
	}
	return ceilings
}
