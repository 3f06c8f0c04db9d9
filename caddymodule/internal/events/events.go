// Package events reads a bucket's notifications, in the forms of MinIO, Ceph and Backblaze B2.
package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
)

// Limits on one notification. Backblaze sends at most 50 events, and the others one.
const (
	MaxBytes  = 1 << 20
	MaxEvents = 1000
)

// Event says that an object may have changed.
type Event struct {
	Bucket, Key string
	Created     bool  // or else removed
	Size        int64 // or 0 if the bucket did not say
}

type notification struct {
	Records []struct { // MinIO and Ceph follow AWS
		EventSource, EventName string
		S3                     struct {
			Bucket struct{ Name string }
			Object struct {
				Key  string
				Size int64
			}
		}
	}
	Events []struct { // Backblaze
		EventType, BucketName, ObjectName string
		ObjectSize                        int64
	}
}

// Any other type is ignored. Acting on a read's event would never end, since warming reads.
var (
	created = regexp.MustCompile(`^(s3:|b2:)?Object(Created:|Synced:Create)`)
	removed = regexp.MustCompile(`^(s3:|b2:)?(ObjectRemoved:|ObjectDeleted:|HideMarkerCreated:|ObjectSynced:Delet|(Object)?Lifecycle:?Expiration)`)

	// MinIO counts these as creations.
	sameBytes = regexp.MustCompile(`(Tagging|Retention|LegalHold)$`)
)

// Parse returns the events of a notification that are about an object's bytes.
func Parse(body []byte) (events []Event, err error) {
	var n notification
	if err := json.Unmarshal(body, &n); err != nil {
		return nil, fmt.Errorf("the body is not a bucket's notification in JSON: %w", err)
	}
	if n.Records == nil && n.Events == nil {
		return nil, errors.New(`the body has neither "Records", as from MinIO or Ceph, nor "events", as from Backblaze`)
	}
	if count := len(n.Records) + len(n.Events); count > MaxEvents {
		return nil, fmt.Errorf("the body has %d events, but may have %d", count, MaxEvents)
	}
	add := func(kind, bucket, key string, size int64) {
		if isNew := created.MatchString(kind) && !sameBytes.MatchString(kind); isNew || removed.MatchString(kind) {
			events = append(events, Event{bucket, key, isNew, max(0, size)})
		}
	}
	for _, r := range n.Records {
		key := r.S3.Object.Key
		if r.EventSource != "ceph:s3" { // which alone does not form-encode it
			key = formDecoded(key)
		}
		add(r.EventName, r.S3.Bucket.Name, key, r.S3.Object.Size)
	}
	for _, e := range n.Events {
		add(e.EventType, e.BucketName, e.ObjectName, e.ObjectSize)
		// Backblaze does not say whether it encodes a name, and a purge too many does no harm.
		if decoded := formDecoded(e.ObjectName); decoded != e.ObjectName {
			add(e.EventType, e.BucketName, decoded, e.ObjectSize)
		}
	}
	return events, nil
}

// formDecoded leaves a key as it is if it cannot have been encoded.
func formDecoded(key string) string {
	decoded, err := url.QueryUnescape(key)
	if err != nil {
		return key
	}
	return decoded
}
