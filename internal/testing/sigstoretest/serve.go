package sigstoretest

import (
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/digitorus/timestamp"
)

// TimestampPath is where Serve has the timestamp authority. The other services have their usual paths.
const TimestampPath = "/api/v1/timestamp"

// entryID names every new entry of Rekor v1. Its client reads the name from the ETag.
const entryID = "0"

// Serve offers the services to real cosign on loopback until the test ends, and returns their common URL.
// They check no signature: the CA believes any [Identity.Token], and the logs take any entry.
func (s *Sigstore) Serve(t testing.TB) string {
	t.Helper()
	mux := http.NewServeMux()
	route := func(path string, status int, contentType string, answer func(*http.Request) ([]byte, error)) {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, req *http.Request) {
			body, err := answer(req)
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("ETag", entryID)
			w.WriteHeader(status)
			_, _ = w.Write(body) // the client reports a short reply
		})
	}
	route("/api/v1/signingCert", http.StatusCreated, "application/pem-certificate-chain", s.serveFulcioV1)
	route("/api/v2/signingCert", http.StatusOK, "application/json", s.serveFulcioV2)
	route("/api/v1/log/entries", http.StatusCreated, "application/json", s.serveRekorV1)
	route("/api/v2/log/entries", http.StatusCreated, "application/json", s.serveRekorV2)
	route(TimestampPath, http.StatusOK, "application/timestamp-reply", s.serveTimestamp)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

// CTLogPEM returns the CT log's public key, which cosign needs as a file to sign in the legacy format.
func (s *Sigstore) CTLogPEM() string { return s.ctLog.PEM() }

// Token returns an OIDC token, with no valid signature, for which Serve's CA certifies the identity.
func (id Identity) Token() string {
	claims := object{"iss": id.Issuer, "sub": id.Subject, "identity": id}
	encode := base64.RawURLEncoding.EncodeToString
	return encode(object{"alg": "RS256"}.json()) + "." + encode(claims.json()) + "." + encode([]byte("unsigned"))
}

func identityOf(req *http.Request) (Identity, error) {
	parts := strings.Split(req.Header.Get("Authorization"), ".")
	if len(parts) != 3 {
		return Identity{}, errors.New("no token")
	}
	var claims struct{ Identity Identity }
	err := json.NewDecoder(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(parts[1]))).Decode(&claims)
	return claims.Identity, err
}

// parsePublicKey takes PEM or DER.
func parsePublicKey(encoded []byte) (crypto.PublicKey, error) {
	if block, _ := pem.Decode(encoded); block != nil {
		encoded = block.Bytes
	}
	return x509.ParsePKIXPublicKey(encoded)
}

// chainFor certifies a key for the request's identity, and returns the chain in PEM.
func (s *Sigstore) chainFor(req *http.Request, key []byte) ([]string, error) {
	id, err := identityOf(req)
	if err != nil {
		return nil, err
	}
	public, err := parsePublicKey(key)
	if err != nil {
		return nil, err
	}
	return []string{certificatePEM(s.certify(id, public, time.Now())), certificatePEM(s.ca.certificate.Raw)}, nil
}

func (s *Sigstore) serveFulcioV1(req *http.Request) ([]byte, error) {
	var request struct{ PublicKey struct{ Content []byte } }
	if err := json.NewDecoder(req.Body).Decode(&request); err != nil {
		return nil, err
	}
	chain, err := s.chainFor(req, request.PublicKey.Content)
	return []byte(strings.Join(chain, "")), err
}

func (s *Sigstore) serveFulcioV2(req *http.Request) ([]byte, error) {
	var request struct {
		PublicKeyRequest struct{ PublicKey struct{ Content string } }
	}
	if err := json.NewDecoder(req.Body).Decode(&request); err != nil {
		return nil, err
	}
	chain, err := s.chainFor(req, []byte(request.PublicKeyRequest.PublicKey.Content))
	return object{"signedCertificateEmbeddedSct": object{"chain": object{"certificates": chain}}}.json(), err
}

func (s *Sigstore) serveRekorV1(req *http.Request) ([]byte, error) {
	var request struct {
		Kind string
		Spec json.RawMessage
	}
	if err := json.NewDecoder(req.Body).Decode(&request); err != nil {
		return nil, err
	}
	spec, err := keptSpec(request.Kind, request.Spec)
	if err != nil {
		return nil, err
	}
	e := s.logV1(request.Kind, spec, time.Now())
	rootHash := hex.EncodeToString(e.rootHash())
	proof := object{"checkpoint": e.checkpoint, "hashes": []string{}, "logIndex": 0, "rootHash": rootHash, "treeSize": 1}
	answer := e.promised()
	answer["verification"] = object{"signedEntryTimestamp": e.promise, "inclusionProof": proof}
	return object{entryID: answer}.json(), nil
}

// keptSpec returns what Rekor v1 keeps of a proposed entry.
func keptSpec(kind string, proposed []byte) (object, error) {
	switch kind {
	case "hashedrekord":
		var spec object
		err := json.Unmarshal(proposed, &spec)
		return spec, err
	case "intoto":
		var spec struct {
			Content   struct{ Envelope string }
			PublicKey []byte
		}
		err := json.Unmarshal(proposed, &spec)
		return object{"content": object{"hash": hexHash([]byte(spec.Content.Envelope))}, "publicKey": spec.PublicKey}, err
	case "dsse":
		var spec struct {
			ProposedContent struct {
				Envelope  string
				Verifiers [1][]byte
			}
		}
		if err := json.Unmarshal(proposed, &spec); err != nil {
			return nil, err
		}
		encoded := []byte(spec.ProposedContent.Envelope)
		var e envelope
		if err := json.Unmarshal(encoded, &e); err != nil {
			return nil, err
		}
		return envelopeSpec(encoded, e, string(spec.ProposedContent.Verifiers[0])), nil
	}
	return nil, fmt.Errorf("entries of kind %q are not served", kind)
}

// serveRekorV2 takes the kind that the client chooses. For an envelope, older clients choose dsse and newer ones hashedrekord.
func (s *Sigstore) serveRekorV2(req *http.Request) ([]byte, error) {
	var request struct {
		HashedRekordRequestV002 *struct {
			Digest    []byte
			Signature object
		}
		DSSERequestV002 *struct {
			Envelope  envelope
			Verifiers [1]object
		}
	}
	if err := json.NewDecoder(req.Body).Decode(&request); err != nil {
		return nil, err
	}
	if r := request.HashedRekordRequestV002; r != nil {
		return s.logHashV2(r.Digest, r.Signature).inBundle().json(), nil
	}
	if r := request.DSSERequestV002; r != nil {
		return s.logEnvelopeV2(r.Envelope, r.Verifiers[0]).inBundle().json(), nil
	}
	return nil, errors.New("no entry")
}

func (s *Sigstore) serveTimestamp(req *http.Request) ([]byte, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	request, err := timestamp.ParseRequest(body)
	if err != nil {
		return nil, err
	}
	return s.answerTimestamp(request, time.Now()), nil
}
