//go:build !amd64

package qemu

import "time"

func ticks() int64 { return time.Now().UnixNano() }
