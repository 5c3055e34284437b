package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	admissionv1 "k8s.io/api/admission/v1"

	"pinner.dev/pinner/internal/service/certs"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// serveFlagsOf reads a line of VARIABLE=value words and flags, and starts nothing.
func serveFlagsOf(t *testing.T, line string) *pflag.FlagSet {
	t.Helper()
	for _, variable := range bouncerVariables {
		t.Setenv(variable, "")
	}
	words := strings.Fields(line)
	for ; len(words) > 0 && words[0][0] != '-'; words = words[1:] {
		name, value, _ := strings.Cut(words[0], "=")
		t.Setenv(name, value)
	}
	flags := newServe().Flags()
	if err := flags.Parse(words); err != nil {
		t.Fatal(err)
	}
	if err := applyEnvironment(flags); err != nil {
		t.Fatal(err)
	}
	return flags
}

func valueOrError(value any, err error) string {
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(value)
}

func TestListenAddress(t *testing.T) {
	for line, want := range map[string]string{
		"-c tls.crt -k tls.key --debug --allow a.example":  ":8443",
		"BOUNCER_PORT=tcp://192.0.2.1:443":                 ":8443",
		"--registry-whitelist a.example":                   ":1323",
		"BOUNCER_REGISTRY_WHITELIST=a.example":             ":1323",
		"BOUNCER_CERTIFICATE=tls.crt --allow a.example":    ":1323",
		"--registry-whitelist a.example --listen :8443":    ":8443",
		"PINNER_LISTEN=:81 --registry-whitelist a.example": ":81",
		"--port 80":                         ":80",
		"BOUNCER_PORT=80":                   ":80",
		"BOUNCER_PORT=81 -p 80":             ":80",
		"PINNER_LISTEN=:81 -p 80":           ":80",
		"BOUNCER_PORT=https --listen :81":   ":81",
		"BOUNCER_PORT=80 PINNER_LISTEN=:81": ":81",
		"BOUNCER_PORT=80 PINNER_PORT=81":    ":81",
		"--port 80 --listen :80":            "give --listen or --port, not both",
		"--port :80":                        `--port: ":80" is not a port number; for an address, use --listen`,
		"BOUNCER_PORT=65536":                `BOUNCER_PORT: "65536" is not a port number; for an address, use --listen`,
	} {
		t.Run(line, func(t *testing.T) {
			var log bytes.Buffer
			equal(t, "address", valueOrError(listenAddress(serveFlagsOf(t, line), slog.New(slog.NewTextHandler(&log, nil)))), want)
			equal(t, "the log explains", strings.Contains(log.String(), "kube-image-bouncer"), want == ":1323")
		})
	}
}

func TestWhitelistJoinsTheAllowList(t *testing.T) {
	for line, want := range map[string]string{
		"--registry-whitelist docker.io,b.example:5000":                       "[docker.io b.example:5000]",
		"--registry-whitelist=":                                               "[]",
		"--registry-whitelist a.example --registry-whitelist b.example":       "[b.example]",
		"--allow a.example --registry-whitelist b.example":                    "[a.example b.example]",
		"PINNER_ALLOW=a.example BOUNCER_REGISTRY_WHITELIST=b.example":         "[a.example b.example]",
		"PINNER_ALLOW=a.example --registry-whitelist b.example":               "[b.example]",
		"BOUNCER_REGISTRY_WHITELIST=b.example --allow a.example":              "[a.example]",
		"BOUNCER_REGISTRY_WHITELIST=a.example --registry-whitelist b.example": "[b.example]",
		"BOUNCER_REGISTRY_WHITELIST=a.example/app:1":                          `BOUNCER_REGISTRY_WHITELIST: pattern "a.example/app:1": selects repositories, so it takes no tag or digest`,
	} {
		t.Run(line, func(t *testing.T) {
			flags := serveFlagsOf(t, line)
			allow, err := flags.GetStringArray("allow")
			if err != nil {
				t.Fatal(err)
			}
			equal(t, "allow-list", valueOrError(allowList(flags, &policyFlags{allow: allow})), want)
		})
	}
}

func TestServeInPlaceOfTheBouncer(t *testing.T) {
	dir := t.TempDir()
	equal(t, "certs", execute(t, "certs", "--dir", dir, "127.0.0.1").Code, 0)
	t.Setenv("BOUNCER_CERTIFICATE", filepath.Join(dir, "tls.crt"))
	t.Setenv("BOUNCER_KEY", filepath.Join(dir, "tls.key"))
	t.Setenv("BOUNCER_REGISTRY_WHITELIST", "a.example,b.example")
	t.Setenv("BOUNCER_DEBUG", "true")
	serving := launch(t, "serve", "--listen", "127.0.0.1:0", "--ops-listen", "")
	url := serving.await(t, `port=listen url=(https://127\.0\.0\.1:\d+)\n`)[0]
	ca, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	if err != nil {
		t.Fatal(err)
	}
	roots, err := certs.Pool(ca)
	if err != nil {
		t.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	post := func(body []byte) (review admissionv1.AdmissionReview) {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body))
		resp, err := client.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if resp.StatusCode == http.StatusOK {
			equal(t, "decoding", json.NewDecoder(resp.Body).Decode(&review), nil)
		}
		return review
	}
	// A digest, so that no case needs a lookup.
	pin := "@sha256:" + strings.Repeat("a", 64)
	for image, want := range map[string]string{
		"b.example/app:1" + pin: "",
		"a.example/app":         "Images using latest tag are not allowed",
		"c.example/app:1" + pin: "Images from a non whitelisted registry",
	} {
		r := post(servicetest.Encode(servicetest.Create(servicetest.Pod(image)))).Response
		if r == nil || r.Allowed != (want == "") || !r.Allowed && !strings.Contains(r.Result.Message, want) {
			t.Errorf("%s: got %v, want %q", image, r, want)
		}
	}
	post([]byte("no review"))
	serving.await(t, `level=DEBUG`)
	serving.interrupt()
	equal(t, "exit code", serving.wait().Code, 0)
}
