// How the figures are taken, beyond what docs/performance.md says.
//
// Debian starts the other servers as it installs them; none needs to be running. A run
// takes a few GB of temporary disk, and the first also builds the floors and converts the
// database. Run nothing else meanwhile. Ratios to nginx depend much on the processor.
//
// Each trial of a wait row has three network namespaces and servers of its own, so these rows
// need root. Links are tun devices with a seeded loss and no limit on their rate. Routes make
// cubic the default, and for "no BBR" they lock it. A cold edge has fetched one small file and
// then idled for 3 s, so nginx has one connection in its pool. The viewer has Chromium's flow
// control windows, makes 6 connections if there is no edge, compares every byte, and gives up
// after 15 s. Trials run side by side, 0.4 s apart, for 5 rounds at most.
//
// Ratios are taken round by round, and tables give their median and range. CPU time is the
// user and system time of all of a server's processes; on loopback it includes much of the
// receiver's TCP work. Memory is their proportional set size, without the page cache.
// Throughput and latency are often the load generator's limit rather than the server's.
//
// A floor is built by the same script as the product, and both have the packaged GOGC.
// "Unbatched" is the same process on a port without media_cache_batch, which file_server lacks
// too. All web servers add the same response headers and keep no access log. nginx has
// open_file_cache, sendfile and unlimited keep-alive, and Varnish has every object in memory.
//
// An h2 connection has 4 streams, and TLS uses AES-128-GCM. The large rows pick at random
// from ten times the cache's memory, and a turn that reads the disk is repeated. The video
// row is cleartext HTTP/1.1, and takes 5 rounds at most.
//
// Visits and HTTP/3 have a client in Go, with Chromium's windows and frame size, which
// compares every byte. A turn is 40 visits, 4 at a time, among 680 MB of objects.
//
// dnsperf keeps 64 queries for A records in flight, from /24 subnets that the IPv4 database
// locates. gdnsd ranks two edges, as geoedge does, but it and the floor answer with one.
//
// Every turn checks each status, the total of body bytes and the number of origin requests.
// Samples are compared byte for byte, and 3,000 answers of each name server with the nearest edge.

package main
