package certs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// AuthorityLifetime is how long a CA lasts.
const AuthorityLifetime = 10 * 365 * 24 * time.Hour

// WriteFolder writes a CA, a serving certificate and a client certificate, and
// returns their paths. It replaces no file, but with renew it signs the latter
// two again with the CA that is there.
func WriteFolder(dir string, names []string, lifetime time.Duration, renew bool) ([]string, error) {
	now := time.Now()
	ca, err := authorityFor(dir, now, renew)
	if err != nil {
		return nil, err
	}
	server, serverErr := NewServer(ca, names, now, lifetime)
	client, clientErr := NewClient(ca, "kube-apiserver", now, lifetime)
	if err := cmp.Or(serverErr, clientErr); err != nil {
		return nil, err
	}
	files := []struct {
		name    string
		content []byte
		mode    os.FileMode
	}{
		{"ca.crt", ca.Cert, 0o644}, {"ca.key", ca.Key, 0o600},
		{"tls.crt", server.Cert, 0o644}, {"tls.key", server.Key, 0o600},
		{"client.crt", client.Cert, 0o644}, {"client.key", client.Key, 0o600},
	}
	if renew {
		files = files[2:]
	}
	var paths []string
	for _, f := range files {
		path := filepath.Join(dir, f.name)
		if _, err := os.Lstat(path); err == nil && !renew {
			return nil, fmt.Errorf("%s exists; choose another --dir, or give --renew to keep the CA", path)
		}
		paths = append(paths, path)
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	for i, f := range files {
		if err := os.WriteFile(paths[i], f.content, f.mode); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func authorityFor(dir string, now time.Time, existing bool) (Pair, error) {
	if !existing {
		return NewAuthority(now, AuthorityLifetime)
	}
	cert, certErr := os.ReadFile(filepath.Join(dir, "ca.crt"))
	key, keyErr := os.ReadFile(filepath.Join(dir, "ca.key"))
	if err := cmp.Or(certErr, keyErr); err != nil {
		return Pair{}, fmt.Errorf("--renew needs the CA in --dir: %w", err)
	}
	return Pair{cert, key}, nil
}
