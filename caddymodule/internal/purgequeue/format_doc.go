// Version 1 of a queue's file. Every later release reads it, and an edge refuses to start
// on a version that it does not know.
//
// The file is edges/queue-HASH.db in the cache's folder, where HASH is the first 16
// hexadecimal digits of the SHA-256 of the namespace. It is a bbolt database, built anew
// as queue-HASH.db.new and renamed at its first write after a start.
//
// The bucket "meta" has the key "version" with the value "1". It may have "history", a
// random name, and "last", the number of the newest purge. The bucket "peers" holds a
// bucket for each peer, named SCHEME://HOST:PORT, with an entry for each purge:
//
//	key    the purge's number: 8 bytes, big-endian
//	value  a byte of flags (1: prefix, 2: ignored); the decoded path;
//	       the CRC-32C of the key, flags and path: 4 bytes, big-endian

package purgequeue
