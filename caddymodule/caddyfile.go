package caddymodule

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("media_cache", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		handler := new(Handler)
		return handler, handler.UnmarshalCaddyfile(h.Dispenser)
	})
	httpcaddyfile.RegisterDirectiveOrder("media_cache", httpcaddyfile.After, "file_server")
}

// option parses one line of the block. Its error gets the option's name, the file and
// the line added.
type option struct {
	usage   string // the arguments, for error messages
	min     int
	max     int  // or many
	repeats bool // a second line adds to the first
	set     func(h *Handler, args []string) error
}

const many = 1 << 30

var options = map[string]option{
	"path":        textOption("DIR", func(h *Handler) *string { return &h.Path }),
	"namespace":   textOption("NAME", func(h *Handler) *string { return &h.Namespace }),
	"served_by":   textOption("NAME or off", func(h *Handler) *string { return &h.ServedBy }),
	"origin_host": textOption("HOST", func(h *Handler) *string { return &h.OriginHost }),

	"health_file":   textOption("PATH", func(h *Handler) *string { return &h.HealthFile }),
	"health_object": textOption("PATH", func(h *Handler) *string { return &h.HealthObject }),

	"max_size": valueOption("SIZE", func(h *Handler) **Size { return &h.MaxSize }),
	"min_free": valueOption("SIZE", func(h *Handler) **Size { return &h.MinFree }),
	"memory":   valueOption("SIZE", func(h *Handler) **Size { return &h.Memory }),

	"inactive":    valueOption("DURATION", func(h *Handler) **Duration { return &h.Inactive }),
	"default_ttl": valueOption("DURATION", func(h *Handler) **Duration { return &h.DefaultTTL }),
	"max_ttl":     valueOption("DURATION", func(h *Handler) **Duration { return &h.MaxTTL }),
	"force_ttl":   valueOption("DURATION", func(h *Handler) **Duration { return &h.ForceTTL }),
	"missing_ttl": valueOption("DURATION", func(h *Handler) **Duration { return &h.MissingTTL }),
	"browser_ttl": valueOption("DURATION", func(h *Handler) **Duration { return &h.BrowserTTL }),
	"stale":       valueOption("DURATION or off", func(h *Handler) **DurationOrOff { return &h.Stale }),

	"query":           listOption("NAME... or *", func(h *Handler) *[]string { return &h.Query }),
	"pass_headers":    listOption("NAME...", func(h *Handler) *[]string { return &h.PassHeaders }),
	"forward_headers": listOption("NAME...", func(h *Handler) *[]string { return &h.ForwardHeaders }),

	"site":      {usage: "no argument", set: setSite},
	"s3":        {usage: "KEY_ID SECRET [REGION]", min: 2, max: 3, set: setS3},
	"presigned": {usage: "KEY_ID SECRET", min: 2, max: 2, repeats: true, set: addPresigned},

	"purge_secret": {usage: "SECRET [OLD_SECRET]", min: 1, max: 2, set: setPurgeSecret},
	"peers":        {usage: "URL...", min: 1, max: many, repeats: true, set: addPeers},
	"shield":       {usage: "URL", min: 1, max: 1, set: setShield},
	"replicate":    {usage: "[new] [SIZE]", max: many, set: setReplicate},

	"report_secret": {usage: "SECRET", min: 1, max: 1, set: setReportSecret},
	"traffic_limit": {usage: "SIZE [DAY] [stop]", min: 1, max: many, set: setTrafficLimit},
	"origin_limit":  valueOption("SIZE", func(h *Handler) **Size { return &h.OriginLimit }),
	"client_limit":  valueOption("SIZE", func(h *Handler) **Size { return &h.ClientLimit }),
}

func textOption(usage string, field func(*Handler) *string) option {
	return option{usage: usage, min: 1, max: 1, set: func(h *Handler, args []string) error {
		*field(h) = args[0]
		if args[0] == "" {
			return errors.New("the value is empty")
		}
		return nil
	}}
}

func listOption(usage string, field func(*Handler) *[]string) option {
	return option{usage: usage, min: 1, max: many, repeats: true, set: func(h *Handler, args []string) error {
		*field(h) = append(*field(h), args...)
		return nil
	}}
}

type settable[T any] interface {
	*T
	set(text string) error
}

// valueOption joins its arguments, so that "30 GB" is read, and "7 d" quoted, whole.
func valueOption[T any, P settable[T]](usage string, field func(*Handler) *P) option {
	return option{usage: usage, min: 1, max: many, set: func(h *Handler, args []string) error {
		*field(h) = new(T)
		return (*field(h)).set(strings.Join(args, " "))
	}}
}

func setSite(h *Handler, _ []string) error {
	h.Site = true
	return nil
}

func setS3(h *Handler, args []string) error {
	h.S3 = &S3Keys{KeyID: args[0], Secret: args[1]}
	if len(args) > 2 {
		h.S3.Region = args[2]
	}
	return nil
}

// UnmarshalCaddyfile reads:
//
//	media_cache [MATCHER] ORIGIN... {
//	    OPTION ARGUMENT...
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	h.Origins = d.RemainingArgs()
	if len(h.Origins) == 0 && !h.Pass {
		return d.Err("media_cache needs an origin, like https://s3.example.net/my-bucket")
	}
	if _, err := parseOrigins(h.Origins); err != nil {
		return d.Errf("media_cache: %w", err)
	}
	seen := map[string]bool{}
	for d.NextBlock(0) {
		name := strings.ToLower(d.Val())
		if seen[name] && !options[name].repeats {
			return d.Errf("media_cache: %s is given twice", name)
		}
		seen[name] = true
		if err := h.parseOption(d, name); err != nil {
			return err
		}
		// Checking after each line puts the blame on that line.
		if err := h.check(); err != nil {
			return d.Errf("media_cache: %w", err)
		}
	}
	if _, err := h.healthObject(h.mode()); err != nil {
		return d.Errf("media_cache: %w", err)
	}
	return nil
}

func (h *Handler) parseOption(d *caddyfile.Dispenser, name string) error {
	if name == "transport" {
		return h.parseTransport(d)
	}
	opt, known := options[name]
	if !known {
		names := append(slices.Sorted(maps.Keys(options)), "transport")
		return d.Errf("media_cache: unknown option %+q; the options are %s", d.Val(), strings.Join(names, ", "))
	}
	args := d.RemainingArgs()
	if len(args) < opt.min || len(args) > opt.max {
		// The arguments are not quoted, since some are secrets.
		return d.Errf("media_cache: %s takes %s, but has %d arguments (quote a value with spaces)", name, opt.usage, len(args))
	}
	if err := errors.Join(checkPasted(args), opt.set(h, args)); err != nil {
		return d.Errf("media_cache: %s: %w", name, err)
	}
	return nil
}

// checkPasted catches what would otherwise become part of a name, a path or a secret.
func checkPasted(args []string) error {
	for i, arg := range args {
		switch {
		case strings.HasSuffix(arg, ";") && i == len(args)-1:
			return errors.New("the line ends in a semicolon, which a Caddyfile does not use")
		case strings.ContainsAny(arg, "“”„‘’") && strings.Trim(arg, "“”„‘’") != arg:
			return errors.New(`a value is in typographic quotes; use plain " quotes`)
		case len(arg) > 1 && arg[0] == '\'' && arg[len(arg)-1] == '\'':
			return errors.New(`a value is in single quotes, which a Caddyfile keeps; use " quotes`)
		}
	}
	return nil
}

func (h *Handler) parseTransport(d *caddyfile.Dispenser) error {
	if !d.NextArg() || d.Val() != "http" {
		return d.Err("media_cache: transport takes http and a block, as in reverse_proxy")
	}
	h.Transport = &Transport{Protocol: "http"}
	segment := d.NewFromNextSegment()
	if err := h.Transport.UnmarshalCaddyfile(segment); err != nil {
		return fmt.Errorf("media_cache: transport: %w", err)
	}
	return nil
}

func parseOrigins(urls []string) ([]origin.Origin, error) { return parseEach(urls, origin.Parse) }

func parseEach[T any](texts []string, parse func(string) (T, error)) ([]T, error) {
	values := make([]T, len(texts))
	for i, text := range texts {
		var err error
		if values[i], err = parse(text); err != nil {
			return nil, err
		}
	}
	return values, nil
}

var _ caddyfile.Unmarshaler = (*Handler)(nil)
