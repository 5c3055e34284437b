//go:build unix

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// keepOwner keeps as much as this user may. Only root can give a file away, and to refuse
// would keep everybody else from editing a file that their group shares.
func keepOwner(file *os.File, old fs.FileInfo) error {
	stat, ok := old.Sys().(*syscall.Stat_t)
	if !ok {
		return nil
	}
	err := file.Chown(int(stat.Uid), int(stat.Gid))
	if isNotPermitted(err) {
		err = file.Chown(-1, int(stat.Gid))
	}
	if isNotPermitted(err) {
		return nil
	}
	return err
}

// isNotPermitted allows for an owner from outside a user namespace, and for file systems with no owners.
func isNotPermitted(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported)
}
