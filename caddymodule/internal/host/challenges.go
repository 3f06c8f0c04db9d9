package host

import (
	"context"
	"fmt"

	"github.com/libdns/libdns"
	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/dnsupdate"
)

// Challenges writes ACME challenges for CertMagic.
type Challenges struct {
	Client *dnsupdate.Client
	Log    *zap.Logger
}

// AppendRecords adds TXT records, and returns those that it added.
func (c Challenges) AppendRecords(ctx context.Context, zone string, records []libdns.Record) ([]libdns.Record, error) {
	return c.change(ctx, zone, records, c.Client.Add, "skipped a name server that is down; the challenge fails if the CA can reach it")
}

// DeleteRecords removes TXT records by their exact value, and returns those that are now gone.
func (c Challenges) DeleteRecords(ctx context.Context, zone string, records []libdns.Record) ([]libdns.Record, error) {
	return c.change(ctx, zone, records, c.Client.Remove, "skipped a name server that is down; it may keep the spent challenge")
}

type txtChange func(context.Context, dnsupdate.TXT) (skipped []error, err error)

func (c Challenges) change(ctx context.Context, zone string, records []libdns.Record, apply txtChange, skipWarning string) ([]libdns.Record, error) {
	var done []libdns.Record
	for _, record := range records {
		rr := record.RR()
		name := libdns.AbsoluteName(rr.Name, zone)
		// To libdns an empty value means all of them, which would include other edges' challenges.
		if rr.Type != "TXT" || rr.Data == "" {
			return done, fmt.Errorf("%s %s %q: only single TXT values can be written or removed", name, rr.Type, rr.Data)
		}
		skipped, err := apply(ctx, dnsupdate.TXT{Name: name, Value: rr.Data, TTL: rr.TTL})
		if err != nil {
			return done, err
		}
		for _, cause := range skipped {
			c.Log.Warn(skipWarning, zap.String("name", name), zap.String("value", rr.Data), zap.Error(cause))
		}
		done = append(done, libdns.TXT{Name: rr.Name, TTL: rr.TTL, Text: rr.Data})
	}
	return done, nil
}
