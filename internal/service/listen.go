package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"

	"golang.org/x/sync/errgroup"

	"pinner.dev/pinner/internal/service/server"
)

// Port is one of a Service's listeners, named as its flag is.
type Port string

// The ports.
const (
	MainPort Port = "listen"
	APIPort  Port = "api-listen"
	OpsPort  Port = "ops-listen"
)

type listener struct {
	url  string
	http *http.Server
}

// URL is the address that a port is bound to, or "" if it is not open.
func (s *Service) URL(port Port) string { return s.listeners[port].url }

func (s *Service) listen(ctx context.Context) error {
	o := s.options
	if o.Listen == "" {
		return errors.New("--listen needs an address, such as :8443")
	}
	return errors.Join(
		s.open(ctx, MainPort, o.Listen, server.Routes{Admission: true, API: o.APIListen == ""}),
		s.open(ctx, APIPort, o.APIListen, server.Routes{API: true}),
		s.open(ctx, OpsPort, o.OpsListen, server.Routes{Metrics: true, Profiles: o.Profiles}),
	)
}

func (s *Service) open(ctx context.Context, port Port, address string, routes server.Routes) error {
	if address == "" {
		return nil
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--%s: %w", port, err)
	}
	l := listener{url: "http://" + socket.Addr().String(), http: server.HTTPServer(s.server.Handler(routes), routes.MaxConnections(), s.options.Log)}
	if port != OpsPort && s.servesTLS() {
		l.url = "https://" + socket.Addr().String()
		socket = tls.NewListener(socket, &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: s.tlsFor(routes)})
	}
	s.listeners[port] = l
	s.options.Log.Info("listening", "port", port, "url", l.url)
	go func() {
		if err := l.http.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			select {
			case s.failed <- fmt.Errorf("--%s: %w", port, err):
			default:
			}
		}
	}()
	return nil
}

func (s *Service) closeListeners(ctx context.Context) error {
	var group errgroup.Group
	for port, l := range s.listeners {
		group.Go(func() error {
			if err := l.http.Shutdown(ctx); err != nil {
				return errors.Join(fmt.Errorf("requests on --%s were cut off: %w", port, err), l.http.Close())
			}
			return nil
		})
	}
	return group.Wait()
}
