// Package qemu boots Debian, with its own kernel, systemd and sshd, on a network of package netns.
// The processor is emulated, so it needs nothing of the host but root.
package qemu

import (
	"archive/tar"
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/netns"
)

// Machine is a running server. What it writes to its disk is lost when the test ends.
type Machine struct {
	*rig.Process
	Link string // the bridge's end of its cable
}

// File is what a provider puts on a new server.
type File struct {
	Path, Content string
	Mode          int64
}

// kernelOptions tell the kernel the rate of its clock, which it would measure wrongly on a busy host.
// With norandmaps, qemu translates a library once, and not for every process.
var kernelOptions = sync.OnceValue(func() string {
	began, first := time.Now(), ticks()
	time.Sleep(time.Second)
	kilohertz := float64(ticks()-first) / time.Since(began).Seconds() / 1000
	return fmt.Sprintf("root=/dev/vda rootwait rw console=ttyS0 quiet mitigations=off nosoftlockup cryptomgr.notests norandmaps "+
		"tsc_early_khz=%.0f tsc=reliable transparent_hugepage=never nolapic_timer no_timer_check", kilohertz)
})

var machines atomic.Int32

// Boot starts a machine, and returns without waiting for it.
func Boot(t rig.T, network *netns.Network, addresses []string, files ...File) *Machine {
	t.Helper()
	image := filepath.Join(rig.Root(t), ".work", "machine")
	if _, err := os.Stat(filepath.Join(image, "recipe")); err != nil {
		t.Fatalf("%s is missing; build it with: build/machine-image.sh .work/machine", image)
	}
	number := machines.Add(1)
	m := &Machine{Link: fmt.Sprint("machine", number)}
	netns.IP(t, "tuntap add "+m.Link+" mode tap", "link set "+m.Link+" master "+network.Bridge+" up")
	dir := t.TempDir()
	seed := rig.WriteFile(t, filepath.Join(dir, "seed"), archive(t, append(files, File{"etc/addresses", configure(addresses), 0o644})))
	cmd := exec.Command(rig.Program(t, "qemu-system-x86_64", "apt-get install qemu-system-x86"),
		"-accel", "tcg", "-m", "1024", "-nodefaults", "-display", "none", "-serial", "stdio",
		"-kernel", filepath.Join(image, "kernel"), "-initrd", filepath.Join(image, "initrd"),
		"-append", kernelOptions(),
		"-device", "virtio-rng-pci",
		"-drive", "if=virtio,format=raw,snapshot=on,file="+filepath.Join(image, "disk"), // qemu 7's NVMe disk can hang.
		"-drive", "if=virtio,format=raw,file="+seed,
		"-netdev", "tap,id=cable,script=no,downscript=no,ifname="+m.Link,
		"-device", fmt.Sprintf("virtio-net-pci,netdev=cable,romfile=,mac=02:00:00:00:01:%02x", number))
	cmd.Env = append(os.Environ(), "TMPDIR="+dir)
	m.Process = rig.Start(t, cmd)
	return m
}

func configure(addresses []string) string {
	commands := []string{"link set eth0 up"}
	for _, address := range addresses {
		if netip.MustParseAddr(address).Is4() {
			commands = append(commands, "address add "+address+" dev eth0", "route replace 0.0.0.0/0 dev eth0")
		} else {
			commands = append(commands, "address add "+address+" dev eth0 nodad", "route replace ::/0 dev eth0")
		}
	}
	return strings.Join(commands, "\n") + "\n"
}

func archive(t rig.T, files []File) string {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, file := range files {
		rig.Check(t, writer.WriteHeader(&tar.Header{Name: file.Path, Mode: file.Mode, Size: int64(len(file.Content))}))
		_, err := writer.Write([]byte(file.Content))
		rig.Check(t, err)
	}
	rig.Check(t, writer.Close())
	return packed.String() + strings.Repeat("\x00", 1<<16) // tar reads whole records.
}
