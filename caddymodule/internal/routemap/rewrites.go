package routemap

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	maphandler "github.com/caddyserver/caddy/v2/modules/caddyhttp/map"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
)

// run applies a handler that changes a request or its variables, and passes over any other.
func (w routeWalk) run(handler caddyhttp.MiddlewareHandler) {
	switch handler := handler.(type) {
	case *rewrite.Rewrite:
		w.rewrite(handler)
	case *maphandler.Handler:
		w.lookUp(handler)
	case *caddyhttp.VarsMiddleware:
		for name, value := range *handler {
			if text, ok := value.(string); ok {
				value = w.blur(text)
			}
			_ = caddyhttp.VarsMiddleware{name: value}.ServeHTTP(nil, w.request, goNoFurther) // it only passes on that one's error
		}
	}
}

var (
	placeholder = regexp.MustCompile(`\{[^{}]+\}`)
	// Placeholders that follow from a whole URL, from its parts, and from the rest of a request.
	ofURL     = regexp.MustCompile(`^http\.request\.(host.*|port|scheme|method|(orig_)?uri(\.path|\.prefixed_query)?)$`)
	ofParts   = regexp.MustCompile(`^http\.(regexp|request\.(orig_)?uri\.path)\.`)
	ofRequest = regexp.MustCompile(`^(http\.request\.|http\.vars\.client_ip$|time\.)`)
)

// blur puts anything for each placeholder that may differ among a purge's requests.
func (w routeWalk) blur(template string) string {
	if w.way == nil {
		return template
	}
	return placeholder.ReplaceAllStringFunc(template, func(written string) string {
		name := strings.Trim(written, "{}")
		_, known := w.replacer.Get(name)
		switch {
		case ofURL.MatchString(name):
		case ofParts.MatchString(name) && w.way.vague && strings.HasSuffix(name, ".path.dir"):
			return written + anything
		case ofParts.MatchString(name):
			known = known && !w.way.vague
		case ofRequest.MatchString(name):
			known = false
		}
		if !known {
			return anything
		}
		return written
	})
}

// lookUp takes each row of a map whose input is not known as a way of its own.
func (w routeWalk) lookUp(table *maphandler.Handler) {
	if w.way == nil || !strings.Contains(w.replacer.ReplaceAll(w.blur(table.Source), ""), anything) {
		_ = table.ServeHTTP(nil, w.request, goNoFurther) // it only passes on that one's error
		return
	}
	outputs := make([]string, len(table.Destinations))
	copy(outputs, table.Defaults)
	for _, row := range table.Mappings {
		taken := w.way.fork()
		if !taken {
			continue
		}
		for i, output := range row.Outputs {
			outputs[i] = strings.ReplaceAll(caddy.ToString(output), "$", anything) // as in $1
			if output == nil {
				outputs[i] = anything // a later row decides
			}
		}
		break
	}
	for i, name := range table.Destinations {
		w.replacer.Set(name, w.replacer.ReplaceAll(w.blur(outputs[i]), ""))
	}
}

// rewrite takes a handler's steps one by one, in Caddy's order.
func (w routeWalk) rewrite(handler *rewrite.Rewrite) {
	if w.way == nil {
		handler.Rewrite(w.request, w.replacer)
		return
	}
	w.apply(rewrite.Rewrite{Method: handler.Method, URI: w.blur(handler.URI)})
	if prefix := handler.StripPathPrefix; prefix != "" {
		w.straddle("/"+strings.TrimPrefix(prefix, "/"), atStart)
		w.apply(rewrite.Rewrite{StripPathPrefix: prefix}, prefix)
	}
	if suffix := handler.StripPathSuffix; suffix != "" {
		w.straddle(suffix, atEnd)
		w.apply(rewrite.Rewrite{StripPathSuffix: suffix}, suffix)
	}
	for i, change := range handler.URISubstring {
		w.straddle(change.Find, anywhere)
		w.apply(rewrite.Rewrite{URISubstring: handler.URISubstring[i : i+1]}, change.Find, change.Replace)
	}
	for i, change := range handler.PathRegexp {
		if _, open := w.head(); open {
			w.forgetPath()
			return
		}
		w.apply(rewrite.Rewrite{PathRegexp: handler.PathRegexp[i : i+1]}, change.Replace)
	}
}

// apply takes one step. If its arguments are not known, nothing is known of the path afterwards.
func (w routeWalk) apply(step rewrite.Rewrite, arguments ...string) {
	for _, argument := range arguments {
		if strings.Contains(w.replacer.ReplaceAll(w.blur(argument), ""), anything) {
			w.forgetPath()
			return
		}
	}
	step.Rewrite(w.request, w.replacer)
	if _, open := w.head(); open {
		w.way.vague = true
		w.continuePath(anything)
	}
}

func (w routeWalk) forgetPath() {
	w.request.URL.Path, w.request.URL.RawPath, w.way.vague = "/"+anything, "", true
}

type position uint8

const (
	atStart position = iota
	atEnd
	anywhere
)

// straddle forks for each way in which a text could begin in the known part of the path, and end beyond it.
func (w routeWalk) straddle(text string, where position) {
	head, open := w.head()
	text = w.replacer.ReplaceAll(text, "")
	if plain, err := url.PathUnescape(text); err == nil {
		text = plain
	}
	for known := min(len(head), len(text)); open && known > 0; known-- {
		if !strings.HasSuffix(head, strings.ToLower(text[:known])) || where == atStart && known != len(head) {
			continue
		}
		taken := w.way.fork()
		if !taken {
			continue
		}
		if where == atEnd {
			w.continuePath(text[known:])
		} else {
			w.continuePath(text[known:] + anything)
		}
		return
	}
}

// continuePath replaces all that follows the known part of the path.
func (w routeWalk) continuePath(rest string) {
	u := w.request.URL
	escaped, _, _ := strings.Cut(cmp.Or(u.RawPath, u.EscapedPath()), url.PathEscape(anything))
	head, _, _ := strings.Cut(u.Path, anything)
	u.Path, u.RawPath = head+rest, escaped+(&url.URL{Path: rest}).EscapedPath()
}
