package rig

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/testing/sigstoretest"
)

// Cosign runs real cosign against a private Sigstore. Whatever would go to the public one goes to a dead loopback address.
type Cosign struct {
	// TrustedRoot and TrustedRootWithoutLogs are the files of that Sigstore.
	TrustedRoot, TrustedRootWithoutLogs string

	dir, url string
	env      []string
}

// StartCosign serves a Sigstore, and has cosign trust the registries with that CA.
func StartCosign(tb testing.TB, caFile string) *Cosign {
	tb.Helper()
	sigstore := sigstoretest.New(tb)
	c := &Cosign{dir: tb.TempDir(), url: sigstore.Serve(tb)}
	c.TrustedRoot = WriteFile(tb, c.dir, "root.json", string(sigstore.TrustedRoot()))
	c.TrustedRootWithoutLogs = WriteFile(tb, c.dir, "root-without-logs.json", string(sigstore.TrustedRootWithoutLogs()))
	dead := "http://" + FreeAddress(tb)
	c.env = []string{
		"COSIGN_PASSWORD=", "COSIGN_YES=true", "SSL_CERT_FILE=" + caFile,
		"SIGSTORE_CT_LOG_PUBLIC_KEY_FILE=" + WriteFile(tb, c.dir, "ct.pub", sigstore.CTLogPEM()),
		"TUF_MIRROR=" + dead, "TUF_ROOT=" + filepath.Join(c.dir, "tuf"),
		// Go uses a proxy for every host but loopback, so this catches the other defaults.
		"HTTP_PROXY=" + dead, "HTTPS_PROXY=" + dead,
	}
	return c
}

// Signing says who signs and how, or whose signature is wanted.
type Signing struct {
	// Key is from NewKey. Without it, the signing is keyless.
	Key      Key
	Identity sigstoretest.Identity
	// Proof is RekorV1 unless set. A Key is used with NoProof or with a log.
	Proof sigstoretest.Proof
	// Legacy means the .sig and .att tags instead of a bundle.
	Legacy bool
	// Repository holds the signatures, if the image's own does not.
	Repository string
	// Flags are further ones for signing.
	Flags []string
}

// Key is the path of a key pair's files, without .key or .pub.
type Key string

// Public is the path of the public key.
func (k Key) Public() string { return string(k) + ".pub" }

// NewKey runs cosign generate-key-pair.
func (c *Cosign) NewKey(tb testing.TB) Key {
	tb.Helper()
	prefix := filepath.Join(c.dir, rand.Text())
	c.run(tb, Signing{}, "generate-key-pair", "--output-key-prefix", prefix).OK(tb)
	return Key(prefix)
}

// Import gives cosign a key with a certificate.
func (c *Cosign) Import(tb testing.TB, holder *sigstoretest.Holder) Signing {
	tb.Helper()
	key, certificate, chain := holder.PEM()
	prefix, file := filepath.Join(c.dir, rand.Text()), func(text string) string { return WriteFile(tb, c.dir, rand.Text(), text) }
	c.run(tb, Signing{}, "import-key-pair", "--key", file(key), "--output-key-prefix", prefix).OK(tb)
	return Signing{Key: Key(prefix), Proof: sigstoretest.NoProof, Legacy: true, Flags: []string{"--certificate", file(certificate), "--certificate-chain", file(chain)}}
}

// Sign runs cosign sign on a pinned reference.
func (c *Cosign) Sign(tb testing.TB, s Signing, pinned string) {
	tb.Helper()
	c.run(tb, s, slices.Concat([]string{"sign", pinned}, c.signFlags(tb, s))...).OK(tb)
}

// Attest runs cosign attest on a pinned reference.
func (c *Cosign) Attest(tb testing.TB, s Signing, pinned, predicateType, predicateJSON string) {
	tb.Helper()
	predicate := WriteFile(tb, c.dir, rand.Text(), predicateJSON)
	c.run(tb, s, slices.Concat([]string{"attest", pinned, "--type", predicateType, "--predicate", predicate}, c.signFlags(tb, s))...).OK(tb)
}

// Verify runs cosign verify, and leaves it to find the format.
func (c *Cosign) Verify(tb testing.TB, s Signing, image string) Output {
	tb.Helper()
	return c.run(tb, s, slices.Concat([]string{"verify", image}, c.verifyFlags(s))...)
}

// VerifyAttestation runs cosign verify-attestation, with a condition on the statement in CUE.
func (c *Cosign) VerifyAttestation(tb testing.TB, s Signing, image, predicateType, condition string) Output {
	tb.Helper()
	policy := WriteFile(tb, c.dir, rand.Text()+".cue", condition)
	return c.run(tb, s, slices.Concat([]string{"verify-attestation", image, "--type", predicateType, "--policy", policy}, c.verifyFlags(s))...)
}

func (c *Cosign) run(tb testing.TB, s Signing, args ...string) Output {
	tb.Helper()
	cmd := Command(tb.Context(), tb, "cosign", append(args, s.Flags...)...)
	isExperimental := slices.Contains(s.Flags, "--registry-referrers-mode=oci-1-1")
	cmd.Env = slices.Concat(cmd.Env, c.env, []string{"COSIGN_REPOSITORY=" + s.Repository, fmt.Sprint("COSIGN_EXPERIMENTAL=", isExperimental)})
	return Run(tb, cmd)
}

func (s Signing) logged() bool {
	return s.Proof == sigstoretest.RekorV1 || s.Proof == sigstoretest.RekorV2
}

func (s Signing) timestamped() bool {
	return s.Proof == sigstoretest.RekorV2 || s.Proof == sigstoretest.TimestampOnly
}

func (c *Cosign) signFlags(tb testing.TB, s Signing) []string {
	tb.Helper()
	flags := []string{"--key", string(s.Key) + ".key"}
	if s.Key == "" {
		flags = []string{"--identity-token", s.Identity.Token(), "--oidc-disable-ambient-providers"}
	}
	if !s.Legacy {
		return append(flags, "--signing-config", WriteFile(tb, c.dir, rand.Text(), c.signingConfig(s)), "--trusted-root", c.TrustedRoot)
	}
	flags = append(flags, "--new-bundle-format=false", "--use-signing-config=false", fmt.Sprint("--tlog-upload=", s.logged()))
	if s.timestamped() {
		flags = append(flags, "--timestamp-server-url", c.url+sigstoretest.TimestampPath)
	}
	return append(flags, "--fulcio-url", c.url, "--rekor-url", c.url, "--oidc-issuer", c.url)
}

// signingConfig lists the services that make a bundle.
func (c *Cosign) signingConfig(s Signing) string {
	fields := []string{`"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json"`}
	service := func(field, url string, version int) {
		fields = append(fields, fmt.Sprintf(`%q: [{"url": %q, "majorApiVersion": %d, "validFor": {"start": "2020-01-01T00:00:00Z"}}]`, field, url, version))
	}
	if s.Key == "" {
		service("caUrls", c.url, 1)
		service("oidcUrls", c.url, 1)
	}
	if s.Proof == sigstoretest.RekorV1 {
		service("rekorTlogUrls", c.url, 1)
	}
	if s.Proof == sigstoretest.RekorV2 {
		service("rekorTlogUrls", c.url, 2)
	}
	if s.timestamped() {
		service("tsaUrls", c.url+sigstoretest.TimestampPath, 1)
	}
	fields = append(fields, `"rekorTlogConfig": {"selector": "ANY"}`, `"tsaConfig": {"selector": "ANY"}`)
	return "{" + strings.Join(fields, ", ") + "}"
}

func (c *Cosign) verifyFlags(s Signing) []string {
	flags := []string{
		"--trusted-root", c.TrustedRoot, "--rekor-url", c.url,
		fmt.Sprint("--insecure-ignore-tlog=", !s.logged()), fmt.Sprint("--use-signed-timestamps=", s.timestamped()),
	}
	if s.Key != "" {
		return append(flags, "--key", s.Key.Public())
	}
	return append(flags, "--certificate-oidc-issuer", s.Identity.Issuer, "--certificate-identity", s.Identity.Subject)
}
