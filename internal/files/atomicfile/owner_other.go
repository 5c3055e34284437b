//go:build !unix

package atomicfile

import (
	"io/fs"
	"os"
)

// keepOwner does nothing: here a new file takes its folder's rights.
func keepOwner(*os.File, fs.FileInfo) error { return nil }
