package secrets

import (
	"crypto"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

const (
	publicSuffix  = ".key"
	privateSuffix = ".private"
)

// ZoneKey is the one key that signs a zone, with its two files in BIND's format.
type ZoneKey struct {
	Record          *dns.DNSKEY
	Public, Private string
}

// DS returns the record for the parent zone.
func (k ZoneKey) DS() *dns.DS { return k.Record.ToDS(dns.SHA256) }

// HasKey reports whether a folder has either file of a zone's key.
func HasKey(folder, zone string) bool { return len(keyFiles(folder, zone)) > 0 }

// HasOutrankedKey reports whether a folder has a zone's key under BIND's name, but uses another.
func HasOutrankedKey(folder, zone string) bool {
	own, bind := findKeys(folder, zone)
	return len(own) > 0 && len(bind) > 0
}

// keyFiles returns the paths of a zone's keys, without their suffixes. A key that is named after the
// zone alone outranks those under BIND's names, Kexample.org.+013+12345.
func keyFiles(folder, zone string) []string {
	own, bind := findKeys(folder, zone)
	if len(own) > 0 {
		return own
	}
	return bind
}

func findKeys(folder, zone string) (own, bind []string) {
	entries, _ := os.ReadDir(folder) // Whoever goes on to read or write there meets the cause.
	for _, entry := range entries {
		suffix := filepath.Ext(entry.Name())
		switch base := strings.TrimSuffix(entry.Name(), suffix); {
		case suffix != publicSuffix && suffix != privateSuffix:
		case base == zone:
			own = []string{filepath.Join(folder, base)}
		case strings.HasPrefix(strings.ToLower(base), "k"+zone+".+"):
			bind = append(bind, filepath.Join(folder, base))
		}
	}
	return own, slices.Compact(bind)
}

// DSData returns the values of the DS record: key tag, algorithm, digest type and digest.
func (k ZoneKey) DSData() string {
	ds := k.DS()
	return fmt.Sprint(ds.KeyTag, " ", ds.Algorithm, " ", ds.DigestType, " ", strings.ToUpper(ds.Digest))
}

func newZoneKey(zone string) (ZoneKey, error) {
	record := &dns.DNSKEY{
		Hdr:   dns.RR_Header{Name: zone + ".", Rrtype: dns.TypeDNSKEY, Class: dns.ClassINET, Ttl: 3600},
		Flags: dns.ZONE | dns.SEP, Protocol: 3, Algorithm: dns.ECDSAP256SHA256,
	}
	for {
		private, err := record.Generate(256)
		if err != nil {
			return ZoneKey{}, err
		}
		if record.KeyTag() != 0 { // The library cannot sign with a key whose tag is 0.
			return ZoneKey{record, record.String() + "\n", record.PrivateKeyString(private)}, nil
		}
	}
}

// readZoneKey returns the key that the parent's DS record names. BIND often has two for a zone, and
// marks that one as the entry point. It can sign everything alone.
func readZoneKey(folder, zone string) (ZoneKey, error) {
	bases := keyFiles(folder, zone)
	if len(bases) == 0 {
		return ZoneKey{}, fmt.Errorf("%s has no key for %s; restore it from a backup, or run `geoedge deploy` if the zone is new", folder, zone)
	}
	var entryPoints []ZoneKey
	for _, base := range bases {
		key, err := readKeyPair(base, zone)
		if err != nil || len(bases) == 1 {
			return key, err
		}
		if key.Record.Flags == dns.ZONE|dns.SEP {
			entryPoints = append(entryPoints, key)
		}
	}
	if len(entryPoints) != 1 {
		return ZoneKey{}, fmt.Errorf("%s has several keys (%s); keep only the one whose number is the key tag of the parent's DS record", zone, strings.Join(bases, ", "))
	}
	return entryPoints[0], nil
}

func readKeyPair(base, zone string) (ZoneKey, error) {
	public, publicErr := readText(base + publicSuffix)
	private, privateErr := readText(base + privateSuffix)
	key := ZoneKey{Public: public + "\n", Private: private + "\n"}
	if err := errors.Join(publicErr, privateErr); err != nil {
		return key, fmt.Errorf("the key of %s is not whole; restore it from a backup or from a name server's /etc/geoedge/keys: %w", zone, err)
	}
	record, _ := dns.NewRR(key.Public)
	if key.Record, _ = record.(*dns.DNSKEY); key.Record == nil || dns.CanonicalName(key.Record.Hdr.Name) != zone+"." || !key.signs() {
		return key, fmt.Errorf("%s%s and %s are not the two halves of a key for %s; restore them from a backup or from a name server's /etc/geoedge/keys",
			base, publicSuffix, privateSuffix, zone)
	}
	return key, nil
}

// signs proves that the halves belong together. CoreDNS would start without that, and sign in vain.
func (k ZoneKey) signs() bool {
	private, err := k.Record.NewPrivateKey(k.Private)
	signer, ok := private.(crypto.Signer)
	if err != nil || !ok || !strings.Contains(k.Private, "\nPrivate") {
		return false
	}
	signed := []dns.RR{k.Record}
	signature := &dns.RRSIG{Algorithm: k.Record.Algorithm, KeyTag: k.Record.KeyTag(), SignerName: k.Record.Hdr.Name}
	return signature.Sign(signer, signed) == nil && signature.Verify(k.Record, signed) == nil
}
