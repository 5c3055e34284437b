package certs_test

import (
	"crypto/x509"
	"fmt"
	"testing"
	"time"

	"pinner.dev/pinner/internal/service/certs"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestCertificatesHoldForTheirNamesUseAndTime(t *testing.T) {
	ca := must(certs.NewAuthority(now, 10*day))
	server := must(certs.NewServer(ca, []string{" Pinner.Example ", "*.svc.example", "192.0.2.1", "::1"}, now, day))
	client := must(certs.NewClient(ca, "kube-apiserver", now, day))
	for _, c := range []struct {
		what  string
		pair  certs.Pair
		name  string
		usage x509.ExtKeyUsage
		after time.Duration
		valid bool
	}{
		{"name", server, "pinner.example", x509.ExtKeyUsageServerAuth, 0, true},
		{"wildcard", server, "a.svc.example", x509.ExtKeyUsageServerAuth, 0, true},
		{"IPv4", server, "192.0.2.1", x509.ExtKeyUsageServerAuth, 0, true},
		{"IPv6", server, "::1", x509.ExtKeyUsageServerAuth, 0, true},
		{"another name", server, "other.example", x509.ExtKeyUsageServerAuth, 0, false},
		{"clock that lags", server, "", x509.ExtKeyUsageServerAuth, -30 * time.Minute, true},
		{"expired", server, "", x509.ExtKeyUsageServerAuth, day + time.Second, false},
		{"client", client, "", x509.ExtKeyUsageClientAuth, 0, true},
		{"server as client", server, "", x509.ExtKeyUsageClientAuth, 0, false},
		{"client as server", client, "", x509.ExtKeyUsageServerAuth, 0, false},
	} {
		_, err := must(c.pair.Parse()).Leaf.Verify(x509.VerifyOptions{
			Roots: must(certs.Pool(ca.Cert)), DNSName: c.name, KeyUsages: []x509.ExtKeyUsage{c.usage}, CurrentTime: now.Add(c.after),
		})
		if (err == nil) != c.valid {
			t.Errorf("%s: want valid %t, got error %v", c.what, c.valid, err)
		}
	}
}

func TestCertificateEndsWithItsAuthority(t *testing.T) {
	server := must(certs.NewServer(must(certs.NewAuthority(now, day)), []string{"localhost"}, now, 2*day))
	if got, want := must(server.Parse()).Leaf.NotAfter, now.Add(day); !got.Equal(want) {
		t.Errorf("it ends at %s, want %s", got, want)
	}
}

func TestNewServerRefusesWhatCouldNotWork(t *testing.T) {
	ca := must(certs.NewAuthority(now, day))
	leaf := must(certs.NewClient(ca, "user", now, day))
	const notAName = " is not a DNS name or an IP address; write it with no scheme or port"
	for _, c := range []struct {
		ca         certs.Pair
		name, want string
	}{
		{ca, "https://pinner.example", `"https://pinner.example"` + notAName},
		{ca, "pinner.example:8443", `"pinner.example:8443"` + notAName},
		{ca, "", `""` + notAName},
		{must(certs.NewAuthority(now.Add(-2*day), day)), "localhost", "the CA expired on 2029-12-31; make a new one"},
		{leaf, "localhost", "the CA's certificate is not that of an authority; make a new CA"},
		{certs.Pair{Cert: ca.Cert, Key: leaf.Key}, "localhost", "the CA: tls: private key does not match public key"},
	} {
		if _, err := certs.NewServer(c.ca, []string{c.name}, now, day); fmt.Sprint(err) != c.want {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestPoolRefusesAKey(t *testing.T) {
	if _, err := certs.Pool(must(certs.NewAuthority(now, day)).Key); fmt.Sprint(err) != "the file holds no PEM certificate" {
		t.Errorf("got %v", err)
	}
}
