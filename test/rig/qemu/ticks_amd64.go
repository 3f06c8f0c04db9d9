package qemu

// ticks reads the counter that qemu gives a machine as its TSC.
func ticks() int64
