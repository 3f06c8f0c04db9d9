package deploy

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/remote"
	"github.com/geoedge/geoedge/internal/diagnose"
)

// The exit codes of `media-cache purge` for a request that it carried out.
const (
	statusURLFailed = 2
	statusQueued    = 3
)

// Purge has the first edge that can do so purge URLs everywhere, and returns the exit code that it gave.
// It takes no lock, so it works during a deployment.
func Purge(options Options, urls []string) (int, error) {
	r, err := begin(options)
	if err != nil {
		return 1, err
	}
	var list strings.Builder
	for _, text := range urls {
		whole, err := r.cachedURL(text)
		if err != nil {
			return 1, fmt.Errorf("nothing was purged: %w", err)
		}
		list.WriteString(whole + "\n")
	}
	var faults []error
	for _, edge := range r.fleet.Edges() {
		status, output, err := purgeAt(edge, list.String())
		if err == nil {
			r.say("Purging through %s", edge.ID)
			r.sayIndented(strings.TrimSpace(output))
			return status, nil
		}
		faults = append(faults, fmt.Errorf("%s: %w", edge.ID, err))
	}
	return 1, r.masked(fmt.Errorf("no edge took the purge:\n%s", indent(errors.Join(faults...).Error())))
}

func purgeAt(edge fleetfile.Server, list string) (status int, output string, err error) {
	session, err := remote.Open(edge.Destination())
	if err != nil {
		return 0, "", err
	}
	defer session.Close()
	printed, err := session.Call("purge", "", []byte(list))
	if failure, ok := errors.AsType[*remote.Failure](err); ok && (failure.Status == statusURLFailed || failure.Status == statusQueued) {
		return failure.Status, failure.Output, nil
	}
	return 0, string(printed), err
}

// cachedURL returns a URL as the edges know it. A purge of any other site's would seem to succeed.
func (r *run) cachedURL(text string) (string, error) {
	whole := strings.TrimSpace(text)
	if strings.HasPrefix(whole, "/") && len(r.fleet.Sites) == 1 {
		whole = r.fleet.Name + whole
	}
	if scheme, rest, found := strings.Cut(whole, "://"); found && !strings.Contains(scheme, "/") {
		whole = rest
	}
	host, path, _ := strings.Cut(whole, "/")
	name, _ := fleetfile.ParseHost((&url.URL{Host: host}).Hostname())
	i := slices.IndexFunc(r.fleet.Sites, func(site fleetfile.Site) bool { return slices.Contains(site.Names(), name) })
	switch {
	case strings.ContainsAny(whole, "\r\n"):
		return "", fmt.Errorf("%q is more than one line", text)
	case i < 0:
		return "", fmt.Errorf("%q is no URL of %s", text, diagnose.List(r.siteNames()))
	case r.fleet.Sites[i].Folder != "":
		return "", fmt.Errorf("%s is a folder, which has no cache; change the file and run `geoedge publish`", name)
	}
	return "https://" + r.fleet.Sites[i].Name + "/" + path, nil
}
