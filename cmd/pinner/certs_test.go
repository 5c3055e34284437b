package main

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/service/certs"
	"pinner.dev/pinner/internal/testing/servicetest"
)

func folderContent(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			t.Fatal(err)
		}
		files[entry.Name()] = string(content)
	}
	return files
}

// handshake has each side of a connection verify the other against ca.
func handshake(t *testing.T, dir, ca, serverName string) error {
	t.Helper()
	pool, poolErr := certs.Pool([]byte(ca))
	serving, serverErr := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	client, clientErr := tls.LoadX509KeyPair(filepath.Join(dir, "client.crt"), filepath.Join(dir, "client.key"))
	if err := cmp.Or(poolErr, serverErr, clientErr); err != nil {
		return err
	}
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{Certificates: []tls.Certificate{serving}, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS12}
	server.StartTLS()
	defer server.Close()
	transport := &http.Transport{TLSClientConfig: &tls.Config{
		Certificates: []tls.Certificate{client}, RootCAs: pool, ServerName: serverName, MinVersion: tls.VersionTLS12,
	}}
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	if err != nil {
		return err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func TestCertsWritesAndRenews(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "certs")
	var paths []string
	for _, name := range []string{"ca.crt", "ca.key", "tls.crt", "tls.key", "client.crt", "client.key"} {
		paths = append(paths, filepath.Join(dir, name))
	}
	equal(t, "outcome", execute(t, "certs", "--dir", dir, "a.example, b.example", "127.0.0.1"), outcome{Stdout: strings.Join(paths, "\n") + "\n"})
	first := folderContent(t, dir)
	for _, name := range []string{"a.example", "b.example", "127.0.0.1"} {
		if err := handshake(t, dir, first["ca.crt"], name); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || strings.HasSuffix(path, ".key") && info.Mode().Perm() != 0o600 {
			t.Errorf("%s is not for its owner alone: %v, %v", path, info, err)
		}
	}

	renewal := execute(t, "certs", "--dir", dir, "--renew", "-o", "json", "c.example")
	var printed struct{ Files []string }
	if err := json.Unmarshal([]byte(renewal.Stdout), &printed); err != nil {
		t.Fatalf("%+v: %v", renewal, err)
	}
	equal(t, "renewed files", printed.Files, paths[2:])
	for name, content := range folderContent(t, dir) {
		equal(t, name+" is kept", content == first[name], strings.HasPrefix(name, "ca."))
	}
	if err := handshake(t, dir, first["ca.crt"], "c.example"); err != nil {
		t.Errorf("after renewal: %v", err)
	}
}

func TestCertsWritesNothingWhenItRefuses(t *testing.T) {
	dir := t.TempDir()
	servicetest.WriteFile(t, filepath.Join(dir, "client.key"), "precious")
	for args, message := range map[string]string{
		"localhost":             filepath.Join(dir, "client.key") + " exists; choose another --dir, or give --renew to keep the CA",
		"--renew localhost":     "--renew needs the CA in --dir: open " + filepath.Join(dir, "ca.crt") + ": no such file or directory",
		"127.0.0.256":           `"127.0.0.256" is not a DNS name or an IP address; write it with no scheme or port`,
		"localhost:8443":        `"localhost:8443" is not a DNS name or an IP address; write it with no scheme or port`,
		",":                     "give the names that clients will call, as in: pinner certs localhost 127.0.0.1",
		"--days 0 localhost":    "--days must be between 1 and 3650",
		"--days 3651 localhost": "--days must be between 1 and 3650",
	} {
		equal(t, args, execute(t, append([]string{"certs", "--dir", dir}, strings.Fields(args)...)...), refusal(message))
		equal(t, args+": folder", folderContent(t, dir), map[string]string{"client.key": "precious"})
	}
}
