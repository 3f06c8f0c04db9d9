package private_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

func signingSite(origin, options string) string {
	return fmt.Sprintf("http://:{$PORT} {\nmedia_cache %s {\nmin_free 0\n%s\n}\n}", origin, options)
}

func namesTheCause(got rig.Response) bool {
	return got.Status >= 500 && strings.Contains(string(got.Body), "must name the bucket")
}

func TestNothingIsServedFromABareEndpoint(t *testing.T) {
	t.Parallel()
	bucket, client := rig.StartBucket(t), rig.Client(t, "127.0.0.1", nil)
	bucket.Put("db.sql", "text/plain", []byte("a backup"))
	bucket.Put("cached.sql", "text/plain", []byte("a backup"))
	endpoint := strings.TrimSuffix(bucket.URL, "/media")
	edge := rig.StartEdge(t, signingSite(endpoint, ""))
	if got := rig.Get(t, client, edge.URL("/media/cached.sql")); got.Status != http.StatusOK {
		t.Fatalf("without keys, a public object gave %d", got.Status)
	}

	edge.Reload(signingSite(endpoint+"/", "s3 KEY SECRET"))
	for _, path := range []string{"/media/db.sql", "/media/cached.sql", "/media/"} {
		if got := rig.Get(t, client, edge.URL(path)); !namesTheCause(got) {
			t.Errorf("%s gave %d %q", path, got.Status, got.Body)
		}
	}
	if asked := bucket.Requests("db.sql"); asked > 0 {
		t.Errorf("the endpoint was asked %d times for a client's path", asked)
	}
	edge.WaitLog("must name the bucket")
}

func TestABucketInTheHostIsToldFromABareEndpoint(t *testing.T) {
	t.Parallel()
	type answer struct {
		status int
		body   string
	}
	denied := answer{403, "<Error><Code>AccessDenied</Code></Error>"}
	noKey := answer{404, "<Error><Code>NoSuchKey</Code></Error>"}
	for name, c := range map[string]struct {
		host          string
		root, missing answer
		served        bool
	}{
		"a bucket":                       {"s3.example.net", answer{200, "<ListBucketResult>"}, noKey, true},
		"a bucket that hides its keys":   {"media.s3.example.net", denied, denied, true},
		"an endpoint that lists buckets": {"storage.example.net", answer{200, "<ListAllMyBucketsResult>"}, denied, false},
		"an endpoint that checks names":  {"storage.example.net", denied, answer{400, "<Error><Code>InvalidBucketName</Code></Error>"}, false},
		"an endpoint that hides all":     {"s3.example.net", denied, denied, false},
	} {
		t.Run(name, func(t *testing.T) {
			origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				reply, known := map[string]answer{"/": c.root, "/backups/db.sql": {200, "the object"}}[r.URL.Path]
				if !known {
					reply = c.missing
				}
				w.WriteHeader(reply.status)
				fmt.Fprint(w, reply.body)
			}))
			defer origin.Close()
			edge := rig.StartEdge(t, signingSite(origin.URL, "s3 KEY SECRET\norigin_host "+c.host))
			got := rig.Get(t, rig.Client(t, "127.0.0.1", nil), edge.URL("/backups/db.sql"))
			if c.served && string(got.Body) != "the object" || !c.served && !namesTheCause(got) {
				t.Errorf("got %d %q", got.Status, got.Body)
			}
		})
	}
}
