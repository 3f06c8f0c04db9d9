package events

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func record(source, name, key string) string {
	return fmt.Sprintf(`{"Records": [{"eventVersion": "2.2", "eventSource": %q, "eventName": %q,
		"s3": {"bucket": {"name": "media", "arn": "arn:aws:s3:::media"}, "object": {"key": %q, "size": 7, "metadata": []}}}]}`, source, name, key)
}

func backblaze(kind, name string) string {
	return fmt.Sprintf(`{"events": [{"bucketName": "media", "eventType": %q, "eventVersion": 1, "objectName": %q, "objectSize": 7}]}`, kind, name)
}

func TestParse(t *testing.T) {
	created := func(key string) Event { return Event{"media", key, true, 7} }
	removed := func(key string) Event { return Event{"media", key, false, 7} }
	for body, want := range map[string][]Event{
		record("minio:s3", "s3:ObjectCreated:Put", "a%2Fb+c%2B%C3%A9%25.png"):                 {created("a/b c+é%.png")},
		record("minio:s3", "s3:ObjectCreated:CompleteMultipartUpload", "a"):                   {created("a")},
		record("minio:s3", "s3:ObjectRemoved:DeleteMarkerCreated", "a"):                       {removed("a")},
		record("minio:s3", "s3:ObjectCreated:PutTagging", "a"):                                nil,
		record("minio:s3", "s3:ObjectAccessed:Get", "a"):                                      nil,
		record("ceph:s3", "ObjectCreated:Put", "a/b c+é%20.png"):                              {created("a/b c+é%20.png")},
		record("ceph:s3", "ObjectLifecycle:Expiration:Current", "a"):                          {removed("a")},
		record("ceph:s3", "ObjectSynced:Create", "a"):                                         {created("a")},
		record("aws:s3", "LifecycleExpiration:Delete", "100%"):                                {removed("100%")},
		backblaze("b2:ObjectCreated:Upload", "a/b c.png"):                                     {created("a/b c.png")},
		backblaze("b2:ObjectDeleted:Delete", "a+b.png"):                                       {removed("a+b.png"), removed("a b.png")},
		backblaze("b2:HideMarkerCreated:Hide", "a"):                                           {removed("a")},
		`{"events": [{"eventType": "b2:TestEvent", "objectName": null, "objectSize": null}]}`: nil,
	} {
		if got, err := Parse([]byte(body)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gave %v, %v; want %v", body, got, err, want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for body, want := range map[string]string{
		"<xml/>":           "not a bucket's notification in JSON",
		`{"urls": ["/a"]}`: `neither "Records"`,
		`{"events": [{}` + strings.Repeat(", {}", MaxEvents) + "]}": "1001 events, but may have 1000",
	} {
		if _, err := Parse([]byte(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s gave %v, want %s", body, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(record("minio:s3", "s3:ObjectCreated:Put", "a%2Fb"))
	f.Add(backblaze("b2:ObjectDeleted:Delete", "a+b"))
	f.Fuzz(func(t *testing.T, body string) {
		events, err := Parse([]byte(body))
		if err != nil && events != nil || len(events) > 2*MaxEvents || slices.ContainsFunc(events, func(e Event) bool { return e.Size < 0 }) {
			t.Fatalf("got %v, %v", events, err)
		}
	})
}
