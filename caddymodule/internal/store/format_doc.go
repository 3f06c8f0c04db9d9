// Version 1 of the store's format. Every later release opens it, which a test of package
// cache holds with testdata/folder-v1. An incompatible format gets a new top folder.
//
// The folder is locked with flock(2). The store creates and deletes only v1/purges, its
// drafts, and regular files that have an object's name and lie in the folder named
// for its first digit. There is no index file: at start-up the index is rebuilt from
// names, sizes and times, and requests open files by name meanwhile.
//
// # Names
//
// A name is 32 lower-case hexadecimal digits and ".obj". Each half is the first 8 bytes of a SHA-256:
//
//	first   of the namespace, a zero byte, the decoded path
//	second  of the query, a zero byte, the variant; all zeros if both are empty
//
// A file's modification time is its last use, to within an hour. If its fraction is exactly
// half a second, the object has had more than one visit. Both only order evictions after a restart.
//
// # An object's file
//
// Numbers are little-endian, times are Unix nanoseconds, and checksums are CRC-32C.
//
//	Offset  Bytes  Content
//	0       4      "MCO1"
//	4       4      checksum of the header from offset 8 to its end
//	8       4      length of the header
//	12      4      offset of the body; the gap lets a revalidation rewrite the header in place
//	16      8      epoch
//	24      8      size of the body; -1 while a download without a length is under way
//	32      8      when the copy's Age was zero
//	40      8      when an origin last vouched for it
//	48      8      the lifetime that the origin stated, in nanoseconds; -1 for none
//	56      8      flags; 1: never serve it stale
//	64             texts, each a 4-byte length and its bytes: namespace, path, query, variant,
//	               source (the origin's URL, or "shield"), generation, then each header's name and value
//
// The body is in parts of 64 KiB, and a missing part is a hole. After it come 4 bytes for
// each part: its checksum, with 0 written as 1. Zero, or the end of the file, means that
// the part is missing.
//
// A part is written before its checksum, and neither is synced. After a crash a part
// therefore passes its check, is missing, or fails and takes the file with it. A file with
// missing parts is kept only if it has a size and a strong ETag. Files are read and not
// mapped, because one that is cut short behind the store's back would crash the process.
//
// A header ":passed" lists the pass_headers under which the object was stored. It may be absent.
//
// # Variants
//
// An object that varies has a marker at its key: an empty object with a random generation
// and a Vary header. Each variant's key has the generation, and a line for each header
// that Vary names:
//
//	ZJ5QK3V2M7XW4TBNAHDC6RLEYF
//	Accept: image/webp,*/*
//
// Deleting the marker puts all the variants out of reach, and eviction then removes them.
//
// # Sites
//
// A site's object has a header ":status", and ":cookie" if it came with one. It is always a
// variant, and its marker's Vary lists all that the origin was sent. The marker's time of vouching
// is when any variant last was a redirect or an error. A name with a colon in that Vary has the
// value "site" in the key. A forwarded credential, or a value over 1,024 bytes, is there as 16
// bytes of its SHA-256. The query ends in "#" and the path as it came, if that has an unusual
// spelling. A name may repeat among the headers, and https://site.invalid in a Location stands
// for the site.
//
// # Purges
//
// An epoch is a time in nanoseconds that never runs backwards. Each purge begins a new
// one. An object records the epoch from before its origin was asked, and is void if a
// later purge matches it. So a purge takes effect by being written down, whether or not
// the index is complete.
//
// v1/purges is text, and is synced before a purge is confirmed. A line is the checksum of
// its rest, a kind, an epoch, and the namespace and path quoted as in Go:
//
//	CHECKSUM epoch 1798168800000000000 "" ""
//	CHECKSUM path 1798168860000000000 "https://s3.example.net/my-bucket" "/a b.png"
//	CHECKSUM prefix 1798168920000000000 "https://s3.example.net/my-bucket" "/accounts/42/"
//
// A damaged line is skipped and logged. In the background the matching files are deleted,
// their folders are synced, and the journal is rewritten without those lines. A prefix
// that matches few of the files keeps its line for up to a week, as sweep.go explains.

package store
