package policy

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-json/jsontext"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"pinner.dev/pinner/internal/policy/textfile"
)

// inlineOrFile is a key or a root, written inline or as the name of a file. It is always
// shown inline, so that the policy's revision changes with a file's content.
type inlineOrFile struct {
	file string
	// read is the file's content, and text is the material in its canonical spelling.
	read, text []byte
}

// MarshalText gives the content, or the name of a file that has not been read.
func (m inlineOrFile) MarshalText() ([]byte, error) {
	if m.text == nil {
		return []byte(m.file), nil
	}
	return m.text, nil
}

// name never repeats the text, which may be a private key that was pasted by mistake.
func (m *inlineOrFile) name(text []byte, inline string) error {
	const longestPath = 200
	if m.file = string(text); m.file == "" || len(m.file) > longestPath || strings.ContainsAny(m.file, "\n=") || strings.Contains(m.file, "://") {
		return errors.New("write the name of a file, or " + inline)
	}
	return nil
}

// PublicKey is a key in PEM.
type PublicKey struct {
	inlineOrFile
	Key crypto.PublicKey
}

// UnmarshalText takes PEM, or the name of a file.
func (k *PublicKey) UnmarshalText(text []byte) error {
	if bytes.Contains(text, []byte("-----BEGIN")) {
		return k.parse(text)
	}
	return k.name(text, "the key in PEM; for a key in a KMS, cosign public-key prints that")
}

// pemKey also fits a key whose lines YAML has folded or indented.
var pemKey = regexp.MustCompile(`-----BEGIN PUBLIC KEY-----([^-]*)-----END PUBLIC KEY-----`)

func (k *PublicKey) parse(text []byte) error {
	blocks := pemKey.FindAllSubmatch(text, 2)
	switch {
	case bytes.Contains(text, []byte("PRIVATE KEY")):
		return errors.New("this is a private key, which belongs in no policy; give the public one, such as cosign.pub")
	case len(blocks) == 0:
		return errors.New("no public key in PEM is here; it starts with -----BEGIN PUBLIC KEY-----")
	case len(blocks) > 1:
		return errors.New("several keys are here; list each by itself under keys")
	}
	der, err := base64.StdEncoding.DecodeString(string(bytes.Join(bytes.Fields(blocks[0][1]), nil)))
	if err == nil {
		k.Key, err = x509.ParsePKIXPublicKey(der)
	}
	if err != nil {
		return errors.New("the key is damaged; copy it again, whole")
	}
	if _, err := signature.LoadDefaultVerifier(k.Key); err != nil {
		return fmt.Errorf("no signature can be verified with this key: %w", err)
	}
	k.text = cryptoutils.PEMEncode(cryptoutils.PublicKeyPEMType, der)
	return nil
}

// TrustedRoot holds the authorities and logs of a Sigstore.
type TrustedRoot struct {
	inlineOrFile
	Root *root.TrustedRoot
}

// UnmarshalText takes JSON, or the name of a file.
func (r *TrustedRoot) UnmarshalText(text []byte) error {
	if bytes.HasPrefix(text, []byte("{")) {
		return r.parse(text)
	}
	return r.name(text, "the root's JSON as one string")
}

func (r *TrustedRoot) parse(text []byte) (err error) {
	compact := jsontext.Value(bytes.Clone(text))
	if err = compact.Compact(); err == nil {
		r.Root, err = root.NewTrustedRootFromJSON(compact)
	}
	switch {
	case err != nil:
		return fmt.Errorf("this is not what cosign trusted-root create writes: %w", err)
	case len(r.Root.FulcioCertificateAuthorities())+len(r.Root.TimestampingAuthorities()) == 0:
		return errors.New("the root has no certificate authority, so no keyless signature could count")
	}
	r.text = compact
	return nil
}

// Certificates are those of some authorities, in PEM.
type Certificates struct {
	inlineOrFile
	List []*x509.Certificate
}

// UnmarshalText takes PEM, or the name of a file.
func (c *Certificates) UnmarshalText(text []byte) error {
	if bytes.Contains(text, []byte("-----BEGIN")) {
		return c.parse(text)
	}
	return c.name(text, "the certificates in PEM")
}

var pemCertificate = regexp.MustCompile(`-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----`)

func (c *Certificates) parse(text []byte) error {
	if bytes.Contains(text, []byte("PRIVATE KEY")) {
		return errors.New("this has a private key, which belongs in no policy; give only the certificate")
	}
	c.List, c.text = nil, nil
	for _, block := range pemCertificate.FindAllSubmatch(text, -1) {
		der, _ := base64.StdEncoding.DecodeString(string(bytes.Join(bytes.Fields(block[1]), nil)))
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return errors.New("a certificate is damaged; copy it again, whole")
		}
		c.List, c.text = append(c.List, certificate), append(c.text, cryptoutils.PEMEncode(cryptoutils.CertificatePEMType, der)...)
	}
	if c.List == nil {
		return errors.New("no certificate in PEM is here; it starts with -----BEGIN CERTIFICATE-----")
	}
	return nil
}

// trustFile is a file that the policy names for a key or for the root.
type trustFile struct {
	*inlineOrFile
	// key is where the policy names it.
	key   string
	parse func([]byte) error
}

func (f *File) trustFiles() []trustFile {
	var files []trustFile
	addRoot := func(key string, r *TrustedRoot) {
		if r != nil {
			files = append(files, trustFile{&r.inlineOrFile, key, r.parse})
		}
	}
	addCertificates := func(key string, c *Certificates) {
		if c != nil {
			files = append(files, trustFile{&c.inlineOrFile, key, c.parse})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Signers)) {
		signer, place := f.Signers[name], "signers."+string(name)
		for i := range signer.Keys {
			files = append(files, trustFile{&signer.Keys[i].inlineOrFile, fmt.Sprintf("%s.keys[%d]", place, i), signer.Keys[i].parse})
		}
		addRoot(place+".trustedRoot", signer.TrustedRoot)
		addCertificates(place+".ca", signer.CA)
		if signer.Notation != nil {
			addCertificates(place+".notation.ca", signer.Notation.CA)
			addCertificates(place+".notation.tsa", signer.Notation.TSA)
		}
	}
	addRoot("trustedRoot", f.TrustedRoot)
	return slices.DeleteFunc(files, func(t trustFile) bool { return t.file == "" })
}

// load reads the file from disk. A relative path starts at folder.
func (t trustFile) load(folder string) error {
	if !filepath.IsAbs(t.file) {
		t.file = filepath.Join(folder, t.file)
	}
	content, err := textfile.Read(t.file)
	if err != nil {
		return fmt.Errorf("%s: %w", t.key, err)
	}
	return t.take(content)
}

func (t trustFile) take(content []byte) error {
	t.read = content
	if err := t.parse(content); err != nil {
		return fmt.Errorf("%s: %s: %w", t.key, t.file, err)
	}
	return nil
}

// TrustHasChanged reports whether a file with a key or the root differs from what was read.
func (f *File) TrustHasChanged() bool {
	return slices.ContainsFunc(f.trustFiles(), func(t trustFile) bool {
		now, err := textfile.Read(t.file)
		return err != nil || !bytes.Equal(now, t.read)
	})
}
