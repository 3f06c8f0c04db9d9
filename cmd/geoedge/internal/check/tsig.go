package check

import (
	"slices"
	"strconv"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
)

// checkTSIG removes a challenge that is not there, as an edge removes its own. That tries the
// key and its rights, and the reply's signature shows the server's clock.
func (r *run) checkTSIG(views []view) {
	if r.Secrets == nil {
		return
	}
	views = perServer(slices.DeleteFunc(slices.Clone(views), func(v view) bool { return v.tcpErr != nil }))
	for i, u := range each(views, r.update) {
		name, remedy := views[i].name, "Run `geoedge render`, copy that server's files and reload it; until then no edge can renew its certificate"
		if u.Msg == nil {
			r.Fault(kindTSIG, name, remedy, "%s does not answer an update with the TSIG key: %s", name, cause(u.err))
			continue
		}
		switch signature := u.IsTsig(); {
		case signature != nil && signature.Error == dns.RcodeBadTime:
			theirs, _ := strconv.ParseInt(signature.OtherData, 16, 64) // RFC 8945, 5.2.3
			r.ClockLead(name, time.Unix(theirs, 0).Sub(u.at))
		case signature != nil && signature.Error != dns.RcodeSuccess:
			r.Fault(kindTSIG, name, remedy, "%s refuses the TSIG key in %s (%s)", name, r.Secrets.Path(secrets.TSIGFile), dns.RcodeToString[int(signature.Error)])
		case u.Rcode != dns.RcodeSuccess:
			r.Fault(kindTSIG, name, remedy, "%s refuses an update of %s with the TSIG key (%s)", name, r.Fleet.Zones[0].ChallengeName(), dns.RcodeToString[u.Rcode])
		case signature == nil || u.err != nil:
			r.Fault(kindTSIG, name, remedy, "%s does not sign its reply with the TSIG key", name)
		default:
			r.ClockLead(name, time.Unix(int64(signature.TimeSigned), 0).Sub(u.at))
		}
	}
}

type updateReply struct {
	answer // with both a message and an error if its signature is wrong
	at     time.Time
}

func (r *run) update(v view) updateReply {
	const clockTolerance = 300 // seconds, as the edges allow
	zone := dns.Fqdn(r.Fleet.Zones[0].ACMEZone())
	update := new(dns.Msg).SetUpdate(zone)
	update.Remove([]dns.RR{&dns.TXT{Hdr: dns.RR_Header{Name: dns.Fqdn(r.Fleet.Zones[0].ChallengeName()), Rrtype: dns.TypeTXT}, Txt: []string{"geoedge check"}}})
	update.SetTsig(zone, dns.HmacSHA256, clockTolerance, time.Now().Unix())
	client := dns.Client{Net: "tcp", Timeout: timeout, TsigSecret: map[string]string{zone: r.Secrets.TSIG}}
	reply, _, err := client.Exchange(update, port53(v.addr))
	return updateReply{answer{reply, err}, time.Now()}
}
