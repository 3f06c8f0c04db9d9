package host

import (
	"errors"
	"reflect"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/geoedge/geoedge/caddymodule/internal/presign"
)

// Logger is a module's, but keeps a failing origin or disk from logging once for every request.
func Logger(ctx caddy.Context) *zap.Logger {
	return ctx.Logger().WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Second, 10, 0)
	}))
}

// hideLinksFromLogs takes signatures out of all that the HTTP servers log. Caddy copies a request
// for its logs before any handler runs, and exports no logger, so they are reached by reflection.
// None of them is in use yet, and the app's is the parent of those that are still to be made.
func hideLinksFromLogs(ctx caddy.Context) error {
	app, err := httpApp(ctx)
	if err != nil {
		return err
	}
	modules := reflect.ValueOf(ctx).FieldByName("moduleInstances")
	if filterLoggers(reflect.ValueOf(app)) == 0 || modules.Kind() != reflect.Map {
		return errors.New("presigned: links cannot be kept out of the logs of this version of Caddy")
	}
	for _, server := range app.Servers {
		filterLoggers(reflect.ValueOf(server))
	}
	if rewrites := modules.MapIndex(reflect.ValueOf("http.handlers.rewrite")); rewrites.IsValid() {
		for _, rewrite := range rewrites.Seq2() {
			filterLoggers(rewrite.Elem())
		}
	}
	return nil
}

// filterLoggers changes the loggers in a struct's fields, and returns how many it found.
func filterLoggers(pointer reflect.Value) (found int) {
	for _, field := range pointer.Elem().Fields() {
		if field.Type() != reflect.TypeFor[*zap.Logger]() || field.IsNil() {
			continue
		}
		found++
		logger := (*zap.Logger)(field.UnsafePointer())
		if _, filtered := logger.Core().(linkFilter); !filtered {
			*logger = *logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return linkFilter{core} }))
		}
	}
	return found
}

type linkFilter struct{ zapcore.Core }

func (f linkFilter) With(fields []zapcore.Field) zapcore.Core {
	return linkFilter{f.Core.With(withoutLinks(fields))}
}

func (f linkFilter) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if accepted := f.Core.Check(entry, nil); accepted != nil {
		return checked.AddCore(entry, filteredEntry{f, accepted})
	}
	return checked
}

// filteredEntry writes to just those logs that accepted an entry.
type filteredEntry struct {
	zapcore.Core
	accepted *zapcore.CheckedEntry
}

func (e filteredEntry) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	entry.Message = presign.Redact(entry.Message)
	e.accepted.Entry = entry
	e.accepted.Write(withoutLinks(fields)...)
	return nil
}

func withoutLinks(fields []zapcore.Field) []zapcore.Field {
	clean := make([]zapcore.Field, len(fields))
	for i, field := range fields {
		field.String = presign.Redact(field.String)
		switch value := field.Interface.(type) {
		case caddyhttp.LoggableHTTPRequest:
			request := *value.Request
			request.RequestURI, request.Header = presign.Redact(request.RequestURI), presign.RedactHeader(request.Header)
			value.Request = &request
			field.Interface = value
		case caddyhttp.LoggableHTTPHeader:
			value.Header = presign.RedactHeader(value.Header)
			field.Interface = value
		case error:
			field = zap.String(field.Key, presign.Redact(value.Error()))
		}
		clean[i] = field
	}
	return clean
}
