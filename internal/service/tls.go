package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"

	"pinner.dev/pinner/internal/service/certs"
	"pinner.dev/pinner/internal/service/server"
)

func (s *Service) manageCertificate(ctx context.Context) error {
	o := s.options
	switch {
	case o.Managed.Secret == "":
		return nil
	case o.Cert != "":
		return errors.New("give --cert-secret or --cert, not both")
	case o.Cluster == nil:
		return errors.New("--cert-secret needs cluster access; give --kubeconfig")
	}
	if err := o.Managed.Check(); err != nil {
		return err
	}
	manager := &certs.Manager{
		Managed: o.Managed, Cluster: o.Cluster, Log: o.Log, Serve: s.serveWith,
		Report: func(ok bool) { s.recorder.Reloaded("certificate", ok) },
	}
	s.background.Go(func() { manager.Run(ctx) })
	return nil
}

// publishCABundle does nothing unless --ca-bundle is given.
func (s *Service) publishCABundle(ctx context.Context) error {
	o := s.options
	if o.CABundle == "" {
		return nil
	}
	if o.Cert == "" || o.Cluster == nil || o.Managed.Mutating+o.Managed.Validating == "" {
		return errors.New("--ca-bundle needs --cert, cluster access, and --mutating-config or --validating-config")
	}
	bundle, err := os.ReadFile(o.CABundle)
	if err == nil {
		_, err = certs.Pool(bundle)
	}
	if err != nil {
		return fmt.Errorf("--ca-bundle: %w", err)
	}
	s.publisher = &certs.Publisher{
		Bundle: bundle, Mutating: o.Managed.Mutating, Validating: o.Managed.Validating,
		Cluster: o.Cluster, Log: o.Log, Now: o.Now,
	}
	s.background.Go(func() { s.publisher.Run(ctx) })
	return nil
}

func (s *Service) applyCertificate(contents [][]byte) error {
	certificate, err := certs.Pair{Cert: contents[0], Key: contents[1]}.Parse()
	if err == nil {
		s.serveWith(certificate)
	}
	return err
}

func (s *Service) serveWith(certificate *tls.Certificate) {
	if s.certificate.Swap(certificate) == nil {
		s.recorder.Gauge("pinner_certificate_expiry_timestamp_seconds", "When the serving certificate expires.",
			func() float64 { return float64(s.certificate.Load().Leaf.NotAfter.Unix()) })
	}
}

func (s *Service) applyClientCA(contents [][]byte) error {
	pool, err := certs.Pool(contents[0])
	if err == nil {
		s.clientCAs.Store(pool)
	}
	return err
}

// tlsFor offers HTTP/1.1 alone. The API server calls Services with nothing else,
// and one request a connection lets a Service spread them over the replicas.
func (s *Service) tlsFor(routes server.Routes) func(*tls.ClientHelloInfo) (*tls.Config, error) {
	return func(*tls.ClientHelloInfo) (*tls.Config, error) {
		certificate := s.certificate.Load()
		if certificate == nil {
			return nil, errors.New("there is no certificate yet")
		}
		config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{*certificate}, NextProtos: []string{"http/1.1"}}
		// Probes and the resolve API share the port, so routes do the refusing.
		if pool := s.clientCAs.Load(); pool != nil && routes.Admission {
			config.ClientCAs, config.ClientAuth = pool, tls.VerifyClientCertIfGiven
		}
		return config, nil
	}
}
