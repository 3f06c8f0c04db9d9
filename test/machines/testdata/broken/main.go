// A release of the edge that accepts its configuration, and then does not start.
package main

import "os"

func main() {
	if os.Args[1] != "validate" {
		println("this release is broken")
		os.Exit(1)
	}
}
