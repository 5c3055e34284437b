package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"pinner.dev/pinner/internal/policy/textfile"
	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/service/certs"
	"pinner.dev/pinner/internal/service/server"
)

// resolverFlags choose between asking registries and asking a pinner.
type resolverFlags struct {
	server, serverCA, tokenFile string
	locks                       *lockFlags
	api.Options
}

func addResolverFlags(cmd *cobra.Command) *resolverFlags {
	f := resolverFlags{locks: addLockFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&f.Platform, "platform", "", "pick one `os/arch` of a multi-platform image, such as linux/arm64")
	flags.BoolVar(&f.AnyTag, "any-tag", false, "resolve a forbidden tag, such as latest, too")
	flags.StringVar(&f.server, "server", "", "resolve through the pinner at this `URL`, under its policy and with its logins")
	flags.StringVar(&f.serverCA, "server-ca", "", "`file` with the CA of --server")
	flags.StringVar(&f.tokenFile, "api-token-file", "", "`file` with a bearer token for --server")
	return &f
}

func (f *resolverFlags) client(cmd *cobra.Command) (*api.Client, error) {
	if cmd.Flag("allow").Changed {
		return nil, errors.New("--allow has no effect with --server, whose own policy applies")
	}
	if typed(cmd.Flag("namespace-labels")) {
		return nil, errors.New("--namespace-labels has no effect with --server, which reads the labels in its cluster")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}
	if f.serverCA != "" {
		bundle, err := textfile.Read(f.serverCA)
		if err == nil {
			transport.TLSClientConfig.RootCAs, err = certs.Pool(bundle)
		}
		if err != nil {
			return nil, fmt.Errorf("--server-ca: %w", err)
		}
	}
	tokens := []string{""}
	if f.tokenFile != "" {
		text, err := textfile.Read(f.tokenFile)
		if err == nil {
			tokens, err = server.SplitTokens(string(text))
		}
		if err != nil {
			return nil, fmt.Errorf("--api-token-file: %w", err)
		}
	}
	return api.NewClient(f.server, tokens[0], &http.Client{Transport: transport, Timeout: 2 * time.Minute})
}
