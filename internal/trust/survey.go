package trust

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry"
)

// Attached is a signature or an attestation, whoever has made it. Its JSON names are public.
type Attached struct {
	Type policy.PredicateType `json:"type"`
	// By says who made it, in words.
	By string `json:"by"`
	// Signer is the entry under signers that would match, in YAML. A file in it is one that the publisher must give.
	Signer string `json:"signer"`
}

// Survey lists what is attached to a digest, with no rule in mind. Nothing in it is trusted.
func (v *Verifier) Survey(ctx context.Context, q Request) ([]Attached, *image.Problem) {
	var mu sync.Mutex
	var all []Attached
	visitAt := func(d digest.Digest) *image.Problem {
		query := q.Query
		query.Ref = q.Ref.Pin(d).WithoutTag()
		_, problem := v.Resolver.Attachments(ctx, query, registry.Search{Visit: func(a registry.Attachment) bool {
			if c, err := readClaim(a); err == nil && c.about(d) != nil {
				found := v.describe(ctx, q.Rules.Policy, c, d)
				mu.Lock()
				defer mu.Unlock()
				all = append(all, found)
			}
			return false
		}})
		return problem
	}
	problem := visitAt(q.Ref.Digest())
	if problem == nil && all == nil {
		var index []byte
		index, problem = v.Resolver.Index(ctx, q.Query)
		p := newParts()
		if p.readIndex(registry.Attachment{Content: index}); len(p.entries) > 0 {
			problem = visitAt(slices.Min(slices.Collect(maps.Keys(p.entries))))
		}
	}
	slices.SortFunc(all, func(a, b Attached) int {
		return cmp.Or(cmp.Compare(a.Signer, b.Signer), cmp.Compare(a.Type, b.Type), cmp.Compare(a.By, b.By))
	})
	return slices.Compact(all), problem
}

func (v *Verifier) describe(ctx context.Context, pol *policy.Policy, c *claim, d digest.Digest) Attached {
	found := Attached{Type: c.predicateType, By: "a key, which its publisher must give you", Signer: "{keys: [publisher.pub]}"}
	switch {
	case c.notation != nil:
		found.By, found.Signer = "Notation, as "+quote(c.notation.holder()), fmt.Sprintf("{notation: {ca: publisher-root.pem, subject: %q}}", c.notation.holder())
	case c.isKeyless():
		id := holderOf(c.chain[0])
		entry, _ := json.Marshal(id.Signer()) // it has only strings
		found.By, found.Signer = describeIdentity(id), string(entry)
		var err error
		if pol.TrustedRoot != nil {
			_, err = c.identity(d, pol.TrustedRoot.Root)
		} else if public, missing := v.PublicRoot.Await(ctx); missing != nil {
			found.By += ", unchecked for want of the public root"
		} else {
			_, err = c.identity(d, public.Material)
		}
		if err != nil {
			found.By += ", under another Sigstore or forged"
			found.Signer = strings.TrimSuffix(found.Signer, "}") + `,"trustedRoot":"publisher-root.json"}`
		}
	case c.chain != nil:
		name := append(namesOf(c.chain[0]), "*")[0]
		found.By, found.Signer = quote(name)+", certified by "+quote(c.chain[0].Issuer.String()), fmt.Sprintf("{ca: publisher-root.pem, subject: %q}", name)
	}
	return found
}
