// Package demo runs the real server against an embedded registry, all on
// loopback, and shows what it answers.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/service/server"
)

// Demo is a registry and a pinner that allows only that.
type Demo struct {
	// Registry is a host and port; Server is a URL; Policy is a file's path.
	Registry, Server, Policy string

	registry *http.Server
	pinner   *service.Service
	// publicKey, in PEM, verifies the signed build.
	publicKey []byte
}

// Start pushes the tags 1.4.2 and latest of the repository shop, a signed and an unsigned
// build of bank, and starts pinner.
func Start(ctx context.Context) (*Demo, error) {
	dir, err := os.MkdirTemp("", "pinner-demo-")
	if err != nil {
		return nil, err
	}
	quiet := slog.New(slog.DiscardHandler)
	d := &Demo{
		Policy:   filepath.Join(dir, "policy.yaml"),
		registry: server.HTTPServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))), server.MaxAPIRequests, quiet),
	}
	if err = d.startRegistry(ctx); err == nil {
		err = d.startPinner(ctx, quiet)
	}
	if err != nil {
		return nil, errors.Join(err, d.Stop(ctx))
	}
	return d, nil
}

func (d *Demo) startRegistry(ctx context.Context) error {
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { _ = d.registry.Serve(socket) }() // a failure shows in the pushes
	d.Registry = socket.Addr().String()
	repository, err := name.NewRepository(d.Registry+"/shop", name.Insecure)
	if err != nil {
		return err
	}
	index, err := random.Index(256, 1, 2)
	if err != nil {
		return err
	}
	err = remote.MultiWrite(map[name.Reference]remote.Taggable{repository.Tag("1.4.2"): index, repository.Tag("latest"): index}, remote.WithContext(ctx))
	if err == nil {
		d.publicKey, err = pushBank(ctx, repository.Repo("bank"))
	}
	return err
}

func (d *Demo) startPinner(ctx context.Context, log *slog.Logger) error {
	policy := fmt.Sprintf("registries:\n  allow: [%[1]q]\n  hosts: [{host: %[1]q, plainHTTP: true}]\n", d.Registry)
	policy += fmt.Sprintf("signers:\n  release: {keys: [%q]}\nverify:\n  - {images: [%q], signedBy: [release]}\n", d.publicKey, d.Registry+"/bank")
	err := os.WriteFile(d.Policy, []byte(policy), 0o600)
	if err != nil {
		return err
	}
	if d.pinner, err = service.Start(ctx, service.Options{Listen: "127.0.0.1:0", Config: []string{d.Policy}, Decisions: io.Discard, Log: log}); err != nil {
		return err
	}
	d.Server = d.pinner.URL(service.MainPort)
	return nil
}

// Stop leaves nothing behind.
func (d *Demo) Stop(ctx context.Context) error {
	var err error
	if d.pinner != nil {
		err = d.pinner.Stop(ctx)
	}
	return errors.Join(err, d.registry.Close(), os.RemoveAll(filepath.Dir(d.Policy)))
}
