package origin

import (
	"cmp"
	"slices"
	"strings"
)

// PathsOf returns the paths for which an origin would be asked for a bucket's key: none if the key
// lies outside every prefix, and several if a URL can be read in several ways.
func (c *Client) PathsOf(bucket, key string) (paths []string) {
	for _, o := range c.Origins {
		for _, prefix := range o.prefixesIn(bucket, cmp.Or(c.Host, o.base.Host)) {
			if path, ok := strings.CutPrefix("/"+key, prefix+"/"); ok {
				paths = append(paths, "/"+path)
			}
		}
		if o.base.Path == "" && !namesBucket(cmp.Or(c.Host, o.base.Host), bucket) {
			paths = append(paths, "/"+bucket+"/"+key) // it may be a bare endpoint
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// prefixesIn takes a URL that does not name the bucket for a domain of the bucket's own.
func (o Origin) prefixesIn(bucket, host string) (prefixes []string) {
	// Backblaze has /file/BUCKET, and Ceph /TENANT:BUCKET.
	for _, before := range []string{"/", ":"} {
		if _, rest, ok := strings.Cut(o.base.Path+"/", before+bucket+"/"); ok {
			prefixes = append(prefixes, strings.TrimSuffix("/"+rest, "/"))
		}
	}
	if prefixes == nil || namesBucket(host, bucket) {
		prefixes = append(prefixes, o.base.Path)
	}
	return prefixes
}

func namesBucket(host, bucket string) bool { return strings.HasPrefix(host, bucket+".") }
