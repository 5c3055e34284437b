package main

import (
	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/policy/textfile"
	"pinner.dev/pinner/internal/trust/publicroot"
)

// tufFlags say where the root for keyless signers comes from, if the policy has no trustedRoot.
type tufFlags struct {
	mirror string
	root   fileContent
}

func (f *tufFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.mirror, "tuf-mirror", "", "`URL` of a mirror of Sigstore's TUF repository, for keyless signers")
	cmd.Flags().Var(&f.root, "tuf-root", "`file` with the first root.json of --tuf-mirror, if that is a repository of your own")
}

func (f *tufFlags) options() publicroot.Options {
	return publicroot.Options{Mirror: f.mirror, Root: f.root}
}

// fileContent is a flag that names a file, and holds what is in it.
type fileContent []byte

func (*fileContent) String() string { return "" }
func (*fileContent) Type() string   { return "file" }

func (c *fileContent) Set(path string) (err error) {
	*c, err = textfile.Read(path)
	return err
}
