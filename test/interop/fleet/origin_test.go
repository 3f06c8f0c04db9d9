package fleet

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestCheckFindsAWrongPrefixAndProjectsTheMonth(t *testing.T) {
	right := strings.Replace(fleetFile, "health_object: /health.txt\n", "", 1) + quickProbes
	o := setUp(t, newWorld(t), strings.Replace(right, "/media\n", "/media/wrong\n", 1))
	for i := range 20 {
		o.curl("203.0.113.1", fmt.Sprintf("/%d.png", i), "")
	}
	o.waitForFault(t, "", "origin: The origin has never given .*sin a file")

	o.write(right)
	o.deploy()
	o.waitUntilSound(t)
	o.curl("203.0.113.1", "/health.txt", "")
	printed, _ := o.run("geoedge check")
	if !regexp.MustCompile(`(?m)^sin this month: \S+ \w?B sent, on course for \S+ \w?B of 2.0 TB\.$`).MatchString(printed) {
		t.Errorf("check printed:\n%s", printed)
	}
}
