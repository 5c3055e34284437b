package rig

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"testing"

	"pinner.dev/pinner/internal/service/certs"
)

// Certs is a folder that "pinner certs" has filled for 127.0.0.1.
type Certs string

// NewCerts makes a CA and its certificates, which are also valid for the names given.
func NewCerts(tb testing.TB, names ...string) Certs {
	tb.Helper()
	dir := tb.TempDir()
	CLI(tb, append([]string{"certs", "--dir", dir, "127.0.0.1"}, names...)...).OK(tb)
	return Certs(dir)
}

// File is the path of ca.crt, tls.key and so on.
func (c Certs) File(name string) string { return filepath.Join(string(c), name) }

// Client trusts the CA.
func (c Certs) Client(tb testing.TB) *http.Client {
	tb.Helper()
	roots, err := certs.Pool([]byte(ReadFile(tb, c.File("ca.crt"))))
	Must(tb, err)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, MaxIdleConnsPerHost: 64}
	tb.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// Serving is the settings of a server with tls.crt.
func (c Certs) Serving(tb testing.TB) *tls.Config {
	tb.Helper()
	pair, err := tls.LoadX509KeyPair(c.File("tls.crt"), c.File("tls.key"))
	Must(tb, err)
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
}

// Get returns the body of a reply with status 200.
func Get(tb testing.TB, client *http.Client, url string) (string, error) {
	tb.Helper()
	req, err := http.NewRequestWithContext(tb.Context(), http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", url, resp.Status, body)
	}
	return string(body), err
}
