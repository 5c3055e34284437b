// Package demo runs the real server against an embedded registry and a simulated
// cluster, all on loopback, and shows what it answers.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/sighting"
	"pinner.dev/pinner/internal/cluster/simulated"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/service/server"
)

const ownNamespace = "pinner-system"

// Demo is a registry, a cluster, and a pinner that allows only that registry.
type Demo struct {
	// Registry is a host and port; Server is a URL; Policy is a file's path.
	Registry, Server, Policy string

	registry    *httptest.Server
	cluster     *simulated.Server
	stopCluster func()
	pinner      *service.Service
}

// Start starts them all. The registry is empty.
func Start(ctx context.Context) (*Demo, error) {
	dir, err := os.MkdirTemp("", "pinner-demo-")
	if err != nil {
		return nil, err
	}
	quiet := slog.New(slog.DiscardHandler)
	d := &Demo{Policy: filepath.Join(dir, "policy.yaml")}
	d.registry, err = simulated.Serve(server.HTTPServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))), server.MaxAPIRequests, quiet))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the demo needs a port on loopback: %w", err), os.Remove(dir))
	}
	d.Registry = d.registry.Listener.Addr().String()
	if d.cluster, d.stopCluster, err = simulated.Start(); err == nil {
		err = d.startPinner(ctx, quiet)
	}
	if err != nil {
		return nil, errors.Join(err, d.Stop(ctx))
	}
	return d, nil
}

// push points a tag of the repository shop at a new build, and returns its digest.
func (d *Demo) push(ctx context.Context, tag string) (string, error) {
	build, err := random.Image(256, 1)
	if err != nil {
		return "", err
	}
	sum, err := build.Digest()
	return sum.String(), cmp.Or(err, crane.Push(build, d.Registry+"/shop:"+tag, crane.Insecure, crane.WithContext(ctx), crane.WithAuth(authn.Anonymous)))
}

func (d *Demo) startPinner(ctx context.Context, log *slog.Logger) error {
	policy := fmt.Sprintf(`registries:
  allow: [%[1]q]
  hosts: [{host: %[1]q, plainHTTP: true}]
cooldown: [{name: wait, images: ["*"], age: 3d}]
watch: {every: 1s}
`, d.Registry)
	err := os.WriteFile(d.Policy, []byte(policy), 0o600)
	if err != nil {
		return err
	}
	for _, r := range []kube.Resource{pin.Resource, sighting.Resource, kube.Leases} {
		d.cluster.Keep(r)
	}
	d.pinner, err = service.Start(ctx, service.Options{
		Listen: "127.0.0.1:0", Config: []string{d.Policy}, Cluster: d.cluster.Client, Namespace: ownNamespace, AnyCaller: true, Decisions: io.Discard, Log: log,
	})
	if err == nil {
		d.Server = d.pinner.URL(service.MainPort)
	}
	return err
}

// Stop leaves nothing behind.
func (d *Demo) Stop(ctx context.Context) error {
	var err error
	if d.pinner != nil {
		err = d.pinner.Stop(ctx)
	}
	d.stopCluster()
	d.registry.CloseClientConnections()
	d.registry.Close()
	return errors.Join(err, os.RemoveAll(filepath.Dir(d.Policy)))
}
