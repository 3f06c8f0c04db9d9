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
func (z *zoneCheck) checkTSIG() {
	if z.Secrets == nil {
		return
	}
	views := perServer(slices.DeleteFunc(slices.Clone(z.views), func(v view) bool { return v.tcpErr != nil }))
	for i, u := range each(views, z.update) {
		name, remedy := views[i].name, redeploy+"; until then no edge can renew its certificate"
		if u.Msg == nil {
			z.Fault(kindTSIG, name, remedy, "%s does not answer an update with the TSIG key: %s", name, cause(u.err))
			continue
		}
		switch signature := u.IsTsig(); {
		case signature != nil && signature.Error == dns.RcodeBadTime:
			theirs, _ := strconv.ParseInt(signature.OtherData, 16, 64) // RFC 8945, 5.2.3
			z.ClockLead(name, time.Unix(theirs, 0).Sub(u.at))
		case signature != nil && signature.Error != dns.RcodeSuccess:
			z.Fault(kindTSIG, name, remedy, "%s refuses the TSIG key in %s (%s)", name, z.Secrets.Path(secrets.TSIGFile), dns.RcodeToString[int(signature.Error)])
		case u.Rcode != dns.RcodeSuccess:
			z.Fault(kindTSIG, name, remedy, "%s refuses an update of %s with the TSIG key (%s)", name, z.ChallengeName(), dns.RcodeToString[u.Rcode])
		case signature == nil || u.err != nil:
			z.Fault(kindTSIG, name, remedy, "%s does not sign its reply with the TSIG key", name)
		default:
			z.ClockLead(name, time.Unix(int64(signature.TimeSigned), 0).Sub(u.at))
		}
	}
}

type updateReply struct {
	answer // with both a message and an error if its signature is wrong
	at     time.Time
}

func (z *zoneCheck) update(v view) updateReply {
	const clockTolerance = 300 // seconds, as the edges allow
	zone := dns.Fqdn(z.ACMEZone())
	update := new(dns.Msg).SetUpdate(zone)
	update.Remove([]dns.RR{&dns.TXT{Hdr: dns.RR_Header{Name: dns.Fqdn(z.ChallengeName()), Rrtype: dns.TypeTXT}, Txt: []string{"geoedge check"}}})
	update.SetTsig(zone, dns.HmacSHA256, clockTolerance, time.Now().Unix())
	client := dns.Client{Net: "tcp", Timeout: timeout, TsigSecret: map[string]string{zone: z.Secrets.TSIG}}
	reply, _, err := client.Exchange(update, port53(v.addr))
	return updateReply{answer{reply, err}, time.Now()}
}
