package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/service/certs"
)

func newCerts() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "certs NAME...",
		Short: "Make a CA and a serving certificate for DNS names or IP addresses",
		Long: `Write ca.crt and ca.key, tls.crt and tls.key for --cert and --key, and client.crt
and client.key for an API server to present to --client-ca. No file is replaced,
except that --renew replaces the last four and keeps the CA.`,
		Example: "  pinner certs --dir certs pinner.example 192.0.2.10",
	}
	dir := cmd.Flags().String("dir", ".", "`folder` to write to")
	days := cmd.Flags().Uint16("days", 365, "lifetime of the certificates; the CA's is ten years")
	renew := cmd.Flags().Bool("renew", false, "sign new certificates with the CA in --dir")
	outputFlag := addOutputFlag(cmd, textFormat, jsonFormat)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		names := strings.FieldsFunc(strings.Join(args, ","), func(r rune) bool { return r == ',' || r == ' ' })
		if len(names) == 0 {
			return errors.New("give the names that clients will call, as in: pinner certs localhost 127.0.0.1")
		}
		if *days < 1 || *days > 3650 {
			return errors.New("--days must be between 1 and 3650")
		}
		written, err := certs.WriteFolder(*dir, names, time.Duration(*days)*24*time.Hour, *renew)
		if err != nil {
			return err
		}
		return outputFlag.print(cmd, map[string][]string{"files": written}, output.Printable(strings.Join(written, "\n"))+"\n")
	}
	return cmd
}
