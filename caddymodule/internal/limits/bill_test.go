package limits

import (
	"net/netip"
	"testing"
	"time"
)

var noon = time.Date(2026, 2, 10, 12, 20, 0, 0, time.UTC)

// retryAfter returns "" for no refusal.
func retryAfter(exceeded *Exceeded, now time.Time) string {
	if exceeded == nil {
		return ""
	}
	return exceeded.RetryAfter(now)
}

func TestAnEdgeThatStopsLeavesDNSFirst(t *testing.T) {
	lastDay := time.Date(2026, 2, 27, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		stop   bool
		sent   int64
		leaves bool
		retry  string
	}{
		{false, 1000, false, ""}, {false, 5000, true, ""},
		{true, 949, false, ""}, {true, 950, true, ""}, {true, 999, true, ""}, {true, 1000, true, "86401"},
	} {
		limit := Traffic{Bytes: 1000, Day: 31, Stop: c.stop}
		if leaves, retry := limit.LeavesDNS(c.sent), retryAfter(limit.Admit(c.sent, lastDay), lastDay); leaves != c.leaves || retry != c.retry {
			t.Errorf("%+v: leaves is %v, and Retry-After %q", c, leaves, retry)
		}
	}
}

func TestOriginsAreRefusedUntilMidnight(t *testing.T) {
	if under, at := AdmitFetch(1000, 999, noon), AdmitFetch(1000, 1000, noon); under != nil || retryAfter(at, noon) != "42001" {
		t.Errorf("under the limit: %v; at it: %+v", under, at)
	}
}

func TestARequestIsChargedItsBytesOrTheMinimum(t *testing.T) {
	var meter Meter
	for i, step := range [][2]int{{100, 0}, {MinCharge - 100, 0}, {5, 5}, {1 << 20, 1 << 20}} {
		if got := meter.Add(step[0]); got != int64(step[1]) {
			t.Errorf("write %d added %d, want %d", i, got, step[1])
		}
	}
}

func TestANetworkSharesOneLimit(t *testing.T) {
	for first, others := range map[string]map[string]bool{
		"192.0.2.1":     {"192.0.2.255": true, "::ffff:192.0.2.9": true, "192.0.3.1": false},
		"2001:db8:1::1": {"2001:db8:1:ffff::1": true, "2001:db8:1::1%eth0": true, "2001:db8:2::1": false},
	} {
		networks := newNetworks(MinCharge)
		if _, err := networks.Admit(netip.MustParseAddr(first), noon); err != nil {
			t.Fatal(err)
		}
		for other, refused := range others {
			if _, err := networks.Admit(netip.MustParseAddr(other), noon); (err != nil) != refused {
				t.Errorf("after %s, %s got %v", first, other, err)
			}
		}
	}
}

func TestWhatANetworkOverdrawsComesOutOfItsNextHours(t *testing.T) {
	const limit = 1 << 30
	networks, client := newNetworks(limit), netip.MustParseAddr("192.0.2.1")
	network, _ := networks.Admit(client, noon)
	network.Charge(5 * limit / 2)
	for hours, want := range []string{"6001", "2401", ""} {
		now := noon.Add(time.Duration(hours) * time.Hour)
		if _, err := networks.Admit(client, now); retryAfter(err, now) != want {
			t.Errorf("after %d hours, Retry-After is %q, want %q", hours, retryAfter(err, now), want)
		}
	}
}

func TestSitesShareCountsOnlyIfTheyShareALimit(t *testing.T) {
	const generous, strict = 1 << 30, 1 << 20
	t.Cleanup(networksByLimit.Clear)
	client := netip.MustParseAddr("192.0.2.1")
	network, _ := NetworksUnder(generous).Admit(client, noon)
	network.Charge(generous)
	for _, c := range []struct {
		limit int64
		after time.Duration
		retry string
	}{{generous, 0, "2401"}, {strict, 0, ""}, {strict, time.Hour, ""}, {generous, time.Hour, ""}} {
		now := noon.Add(c.after)
		if _, err := NetworksUnder(c.limit).Admit(client, now); retryAfter(err, now) != c.retry {
			t.Errorf("%+v: Retry-After is %q", c, retryAfter(err, now))
		}
	}
}

func TestAMillionNetworksDoNotCrowdOutAnother(t *testing.T) {
	const limit = 100 * MinCharge
	networks := newNetworks(limit)
	for i := range 1_000_000 {
		client := netip.AddrFrom16([16]byte{0x20, 1, 0, byte(i >> 16), byte(i >> 8), byte(i)})
		if _, err := networks.Admit(client, noon); err != nil {
			t.Fatalf("network %d was refused its first request", i)
		}
	}
}

func TestMonthStart(t *testing.T) {
	for _, c := range []struct {
		day       int
		now, want string
	}{
		{0, "2026-03-01 00:00:00", "2026-03-01"}, {1, "2026-02-28 23:59:59", "2026-02-01"},
		{15, "2026-01-14 23:59:59", "2025-12-15"}, {15, "2026-01-15 00:00:00", "2026-01-15"},
		{31, "2026-02-27 12:00:00", "2026-01-31"}, {31, "2026-03-30 12:00:00", "2026-02-28"}, {30, "2028-02-29 00:00:00", "2028-02-29"},
	} {
		now, _ := time.Parse(time.DateTime, c.now)
		got, _ := Traffic{Day: c.day}.Month(now.In(time.FixedZone("far east", 13*3600)))
		if got.Format(time.RFC3339) != c.want+"T00:00:00Z" {
			t.Errorf("day %d at %s: got %v, want %s", c.day, c.now, got, c.want)
		}
	}
}
