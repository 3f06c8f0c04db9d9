// The routes between edges lie under /_media_cache/v1/.
// No object is served under /_media_cache/.
//
//	GET hello
//
// answers 200, and is left out of the access log. An edge asks each peer every 2 s, and
// recognises itself by the random ID in the reply. If the site has several names, Host
// and SNI are the first that the peer answers to. While a purge or a miss waits for a
// peer, the edge asks every 250 ms.
//
//	POST purge {"purges": [{"path": "/a%20b", "prefix": true, "number": 7}]}
//
// answers 200 once the purges are synced, else 503. An edge sends up to 500 at once, and
// does not wait for a peer that it knows to hang.
//
//	POST warm {"key": "/a.jpg?w=1", "header": {"Accept": ["*/*"]}, "limit": 33554432, "size": 70000}
//
// answers 200 with "outcome" and "error" when the fetch has ended. What an edge fetches
// for a peer is not replicated further. ":status" in the header asks for a site's error page,
// which is otherwise an error. With a limit it is a replica, as cache.Extent and
// Options.Ahead describe. The receiver fetches from its shield, or else from the sender.
//
//	GET object?key=KEY&only_held=false&ahead=false
//
// answers with the object; ranges and conditions apply. Media-Cache-Object holds,
// form-encoded, the origin's headers with Age and Date, so that the shield's header
// directives change nothing of what an edge stores. It also holds status (the shield's
// cache status), unchecked_ms (since an origin vouched for the object) and unkept ("true"
// if it must not be stored). A 404 has that header, with Vary, if only one variant is missing,
// and a 400 has it if the origin refused the key. With Media-Cache-Recheck, as for a warm,
// the shield does not answer from a remembered "not found". A shield that lacks a purge that
// the sender has could bring the old bytes back, so it answers 425 with Media-Cache-Declined.
// So does an edge that is asked for only what it holds, and lacks that. It waits for nothing,
// which is why edges can fetch from each other without a loop.
//
// A site's object has ":status" among those headers, and the reply has that status too, so an
// edge without the site option cannot take it for a 200. A site takes no object without it.
// Its request has the client's Accept-Encoding in Media-Cache-Codings.
//
//	GET prime
//
// answers with 512 KiB of filler, which opens a new connection's window, or with none if
// the kernel would close that again after a pause. An edge asks only its shield.
//
// A request carries the secret, "CDN-Loop: geoedge-ID" (RFC 8586), by which an edge refuses
// its own requests, Media-Cache-Namespace, and Media-Cache-Options, a digest that picks
// among a site's handlers. So one handler that gets these routes will do for a whole site.
// The secret is compared in constant time, and never sent through a proxy or after a
// redirect. S3 keys never go to a peer.
//
// Each request and reply has Media-Cache-Purges, the numbers of the purges that its sender
// knows. Package ledger tells what follows from them.
//
// An edge with two secrets sends the one that the peer last took, at first the new one, with
// "Media-Cache-First-Try: true". After a 403 it repeats the request with the other, and
// without that header. Only then does the peer count a wrong secret.
//
// The reply to a request with the right secret carries the answering handler's digest and
// "Media-Cache-Edge: ID". An edge believes no reply without that header, so another server
// at a peer's address can neither confirm a purge nor call an object gone.
//
// A namespace that the site lacks gets 409, and its purges stay queued. Only a site with a
// single namespace takes purges and warms for any.

package peers
