package main

import "fmt"

// printCommands prints commands to try against the running CDN.
func printCommands(c *cdn) {
	dig := fmt.Sprintf("dig @%s -p %d", c.nameServer.IP, c.nameServer.Port)
	curl := fmt.Sprintf("curl -sS -D - -o /dev/null --cacert %s --resolve %s:%d:%s",
		c.ca.File, mediaName, c.port, c.edges[0].IP)

	heading("Try it yourself")
	say("%s %s +subnet=%s", dig, mediaName, sydney.subnet)
	say("%s +short whoami.%s TXT +subnet=%s", dig, mediaName, sydney.subnet)
	say("%s %s", curl, c.url(c.objects[2].key))
	say("%s -r -1000 %s", curl, c.url(c.objects[len(c.objects)-1].key))
	say("%s -X PURGE -H 'Authorization: %s' %s", curl, c.secret, c.url(c.objects[2].key))

	heading("Take an edge out, and watch the page")
	last := c.edges[len(c.edges)-1]
	for _, verb := range []string{"drain", "undrain"} {
		say("%-70s # %ss %s", fmt.Sprintf("%q media-cache %s --address %s", last.Binary, verb, last.Admin), verb, last.id)
	}
	say("%-70s # stops %s dead", fmt.Sprint("kill -STOP ", last.PID()), last.id)
	say("%-70s # brings it back", fmt.Sprint("kill -CONT ", last.PID()))
	fmt.Printf("\nThe live map and figures are at %s, and viewers keep coming for %v minutes.\n", c.statusPage, audienceStays.Minutes())
	fmt.Println("Ctrl-C stops everything.")
}
