package trust

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/testing/sigstoretest"
)

const fuzzedType = "https://example.com/build"

// goodAttachments returns one of each format and proof, and a policy that accepts them all.
func goodAttachments(f *testing.F, d digest.Digest) ([]registry.Attachment, *policy.Policy) {
	f.Helper()
	key, authority := sigstoretest.NewKey(f), sigstoretest.New(f)
	id := sigstoretest.Identity{Issuer: "https://accounts.example", Subject: "ci@example.com"}
	file, err := policy.Parse(fmt.Appendf(nil, `
signers: {release: {keys: [%q]}, ci: {issuer: %q, subject: %q}}
trustedRoot: %q
verify: [{images: ["*"], signedBy: [release, ci], attestations: [{type: %q, condition: predicate.ok}]}]
`, key.PEM(), id.Issuer, id.Subject, authority.TrustedRoot(), fuzzedType))
	if err != nil {
		f.Fatal(err)
	}
	var all []registry.Attachment
	add := func(layers ...sigstoretest.Signed) {
		for _, layer := range layers {
			all = append(all, registry.Attachment{Format: layer.Format, Content: layer.Content, Annotations: layer.Annotations})
		}
	}
	predicate := []byte(`{"ok":true}`)
	for _, s := range []sigstoretest.Signer{key, authority.Keyless(id, sigstoretest.RekorV1)} {
		add(s.Signature(d), s.LegacySignature(d), s.Attestation(d, fuzzedType, predicate), s.LegacyAttestation(d, fuzzedType, predicate))
	}
	add(authority.Keyless(id, sigstoretest.RekorV2).Signature(d))
	return all, policy.New(file)
}

// FuzzAttachment takes an edit and not a whole attachment, because each process of a
// fuzzing run has keys of its own. Part 0 is the content, and the others are annotations.
func FuzzAttachment(f *testing.F) {
	d := digest.FromString("an image")
	location, _ := image.Parse("registry.example/app@" + d.String())
	good, p := goodAttachments(f, d)
	for which := range good {
		f.Add(uint8(which), uint8(0), uint16(0), uint16(0), "")
		f.Add(uint8(which), uint8(0), uint16(1), uint16(0), `"a":[null,{}],`)
		f.Add(uint8(which), uint8(1), uint16(40), uint16(1), "A")
	}
	f.Fuzz(func(t *testing.T, which, part uint8, at, drop uint16, insert string) {
		edit := func(text string) string {
			start := int(at) % (len(text) + 1)
			return text[:start] + insert + text[min(start+int(drop), len(text)):]
		}
		original := good[int(which)%len(good)]
		a := original
		a.Annotations = maps.Clone(a.Annotations)
		names := slices.Sorted(maps.Keys(a.Annotations))
		if i := int(part) % (len(names) + 1); i > 0 {
			a.Annotations[names[i-1]] = edit(a.Annotations[names[i-1]])
		} else {
			a.Content = []byte(edit(string(a.Content)))
		}

		got, _ := readClaim(a) // examine would hide a panic
		e := newExamination(location, p.Requirements, nil, time.Now())
		e.examine(t.Context(), a)
		if detail := e.explain(p.Requirements[0], location, registry.Leftovers{}).Detail; len(detail) > 4096 || strings.ContainsAny(detail, "\r\n\x1b") {
			t.Errorf("the message is not short and plain: %q", detail)
		}
		if e.kept == nil {
			if drop == 0 && insert == "" {
				t.Errorf("a good attachment does not count: %+v", e.findings)
			}
			return
		}
		want, _ := readClaim(original)
		if !bytes.Equal(got.message, want.message) || !bytes.Equal(got.bundle.GetDsseEnvelope().GetPayload(), want.bundle.GetDsseEnvelope().GetPayload()) {
			t.Errorf("what nobody signed counts: %s", a.Content)
		}
	})
}

func FuzzStatement(f *testing.F) {
	d := digest.FromString("an image")
	f.Add(`{"subject":[{"digest":{"sha256":"` + d.Encoded() + `"}},null],"predicateType":"a","predicate":{"b":[1]}}`)
	f.Add(`{"subject":[{"digest":{"sha256":"a","sha512":"b"}}],"subject":[],"predicate":null}`)
	f.Fuzz(func(t *testing.T, statement string) {
		envelope := fmt.Sprintf(`{"payloadType":"application/vnd.in-toto+json","payload":%q}`, base64.StdEncoding.EncodeToString([]byte(statement)))
		c, err := readClaim(registry.Attachment{Format: registry.AttestationTag, Content: []byte(envelope)})
		if err != nil {
			return
		}
		// A second parser must read the same, or the signer may have meant something else.
		var second map[string]json.RawMessage
		if err := json.Unmarshal([]byte(statement), &second); err != nil || !bytes.Equal(second["predicate"], c.predicate) {
			t.Errorf("%q has the predicate %q, %v", statement, c.predicate, err)
		}
		if c.about(d) != nil && !bytes.Contains(second["subject"], []byte(d.Encoded())) && !strings.Contains(statement, `\u`) {
			t.Errorf("%q is taken to be about %s", statement, d)
		}
	})
}
