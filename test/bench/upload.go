package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/geoedge/geoedge/test/rig"
)

// firstViewerDelay is from an upload to its first far viewer.
const firstViewerDelay = 3 * time.Second

// Neither edge is a shield. nginx has no way to learn of an upload, so it is cold.
var uploadSetups = []setup{
	{name: "nginx", edge: "nginx"},
	{name: "After an event", edge: "media_cache", always: true, herald: (*viewer).sendEvents},
	{name: "After one view elsewhere", edge: "media_cache", always: true, herald: func(v *viewer, of view) { of.wait(v) }},
}

// upload returns when the far viewer is due, whether or not its edge is warm by then.
func (p *longPath) upload(t *trial) {
	now := time.Now()
	p.uploaded.Store(&now)
	v := p.newViewerOf(context.Background(), p.bucketHost, rig.Addr(bucketIP, 443))
	defer v.close()
	t.herald(v, t.row.view)
	time.Sleep(time.Until(now.Add(firstViewerDelay)))
}

// modified is unknown for what was not just uploaded.
func (p *longPath) modified(path string) time.Time {
	if at := p.uploaded.Load(); at != nil && path != iconPath {
		return *at
	}
	return time.Time{}
}

// sendEvents sends one notification for each file, as MinIO does.
func (v *viewer) sendEvents(of view) {
	var events sync.WaitGroup
	for _, path := range of.paths {
		events.Go(func() {
			body := fmt.Sprintf(`{"Records": [{"eventSource": "minio:s3", "eventName": "s3:ObjectCreated:Put",
				"s3": {"bucket": {"name": "media"}, "object": {"key": %q, "size": %d}}}]}`, url.QueryEscape(path[1:]), len(v.media.files[path]))
			request, err := http.NewRequest(http.MethodPost, "https://"+siteName+"/_media_cache/v1/events", strings.NewReader(body))
			rig.Check(v, err)
			request.Header.Set("Authorization", "Bearer only-for-the-benchmark")
			response, err := v.transport.RoundTrip(request)
			rig.Check(v, err)
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				v.Fatalf("the event for %s was answered with %s", path, response.Status)
			}
		})
	}
	events.Wait()
}
