package cache

import "net/http"

// IsLocal reports a site without an origin, whose other handlers answer from this machine.
func (c *Cache) IsLocal() bool { return len(c.config.Origins.Origins) == 0 }

func (c *Cache) passed(code int) *servedCounters {
	if c.IsLocal() && code < http.StatusBadRequest {
		return &c.Namespace.served[Hit]
	}
	return &c.Namespace.served[Bypass]
}

// CountPassed counts a response of the site's other handlers. A failure has the origins probed soon.
func (c *Cache) CountPassed(code int) {
	ns, served := c.Namespace, c.passed(code)
	served.requests.Add(1)
	switch {
	case served == &ns.served[Hit]:
		ns.outcomes.hits.Add(1)
	case code >= http.StatusInternalServerError:
		ns.serverErrors.Add(1)
		ns.traffic.Pulse.Asked.Add(1)
	case code/100 == 2:
		ns.outcomes.found.Store(true)
	}
}

// CountPassedBytes counts a part of such a response.
func (c *Cache) CountPassedBytes(code int, bytes int64) {
	c.passed(code).bytes.Add(bytes)
	if !c.IsLocal() && code < http.StatusInternalServerError { // an origin's bytes are a sign of its health
		c.Namespace.traffic.Origins.Bytes.Add(bytes)
	}
}

// CountUpload counts bytes that a viewer sends through the edge.
func (c *Cache) CountUpload(bytes int64) { c.Namespace.served[Bypass].bytes.Add(bytes) }
