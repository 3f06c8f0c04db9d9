//go:build !linux

package handover

import (
	"os"
	"syscall"
)

type store string

func (store) add(string, *os.File) {}

func (store) remove(string) {}

func passedFiles() map[string]*os.File { return nil }

func reusePort(string, string, syscall.RawConn) error { return nil }
