//go:build !linux

package tcp

import "github.com/geoedge/geoedge/internal/report"

func preferBBR(int) string     { return "" }
func slowStartAfterIdle() bool { return true }
func widenWindow(int)          {}
func limitWindow(_, _ int)     {}

// Settings tells nothing, since only Linux is asked.
func Settings() report.TCP { return report.TCP{} }
