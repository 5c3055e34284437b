package reload

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// writersOf asks for a read lease, which Linux refuses while the file is open for
// writing, in any container. Only the file's owner may ask, or one with CAP_LEASE.
func writersOf(path string) writers {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return writersUnknown
	}
	defer f.Close()
	if onNetwork(f) {
		return writersUnknown
	}
	_, err = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	switch {
	case err == nil:
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing would end it too
		return noWriters
	case errors.Is(err, unix.EAGAIN):
		return someWriters
	default:
		return writersUnknown
	}
}

// onNetwork reports the file systems that refuse leases for reasons of their own.
func onNetwork(f *os.File) bool {
	var fs unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &fs) != nil {
		return true
	}
	kind := uint32(fs.Type) //nolint:gosec // the magic numbers have 32 bits
	return kind == unix.NFS_SUPER_MAGIC || kind == unix.CIFS_SUPER_MAGIC || kind == unix.SMB2_SUPER_MAGIC
}
