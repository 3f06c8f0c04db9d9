package caddymodule_test

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/geoedge/geoedge/caddymodule"
)

func TestAProgramCanSetEveryOption(t *testing.T) {
	size, hour := new(caddymodule.Size(1<<30)), new(caddymodule.Duration(time.Hour))
	roundTrip(t, caddymodule.Handler{
		Origins: []string{"https://s3.example.net/bucket"}, Path: "/var/cache/media", Namespace: "bucket", Site: true,
		Pass: true, HealthFile: "/srv/www",
		MaxSize: size, MinFree: size, Memory: size,
		Inactive: hour, DefaultTTL: hour, MaxTTL: hour, ForceTTL: hour, MissingTTL: hour, BrowserTTL: hour,
		Stale:    new(caddymodule.DurationOrOff(time.Hour)),
		ServedBy: "fra", Query: []string{"v"}, OriginHost: "bucket.example.net", HealthObject: "/health.txt",
		PassHeaders: []string{"X-Blurhash"}, ForwardHeaders: []string{"Save-Data"},
		Transport: &caddymodule.Transport{
			Protocol: "http", HTTPTransport: reverseproxy.HTTPTransport{DialTimeout: caddy.Duration(time.Second)},
		},
		Presigned:   []caddymodule.PresignedKey{{KeyID: "links", Secret: "{env.LINK_SECRET}"}},
		S3:          &caddymodule.S3Keys{KeyID: "key", Secret: "{env.S3_SECRET}", Region: "eu-central-1"},
		PurgeSecret: "{env.PURGE_SECRET}", Peers: []string{"https://192.0.2.1"}, Shield: "https://192.0.2.2",
		Replicate: new(caddymodule.ReplicateSize(1 << 20)), ReplicateNew: true, OldPurgeSecret: "{env.OLD_SECRET}",
		ReportSecret: "{env.REPORT_SECRET}", TrafficLimit: &caddymodule.TrafficLimit{Size: 2e12, Day: 15, Stop: true},
		OriginLimit: size, ClientLimit: size,
	})
	roundTrip(t, caddymodule.DNSProvider{
		Servers: []string{"192.0.2.53"},
		Key:     &caddymodule.TSIGKey{Name: "acme", Secret: "{env.TSIG}", Algorithm: "hmac-sha512"},
	})
}

// roundTrip checks that a module has every option set, and that JSON carries each to Caddy.
func roundTrip[Module any](t *testing.T, module Module) {
	t.Helper()
	for field, value := range reflect.ValueOf(module).Fields() {
		if field.IsExported() && value.IsZero() {
			t.Errorf("this test must set %T.%s", module, field.Name)
		}
	}
	text, err := json.Marshal(module)
	if err != nil {
		t.Fatal(err)
	}
	var loaded Module
	if err := caddy.StrictUnmarshalJSON(text, &loaded); err != nil || !reflect.DeepEqual(loaded, module) {
		t.Errorf("%s was read as %+v, %v", text, loaded, err)
	}
}
