package report

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
)

// Pass stands in for the secret in Authorization, but only at one address. So a reader can ask a
// server that may be someone else's, which learns nothing that opens a report elsewhere.
func Pass(secret string, at netip.Addr) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("geoedge report at " + at.Unmap().WithZone("").String()))
	return "Pass " + hex.EncodeToString(mac.Sum(nil))
}
