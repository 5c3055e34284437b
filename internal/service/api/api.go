package api

import (
	_ "embed"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

// MaxBatch is the most images that one request may hold.
const MaxBatch = 1000

// OpenAPI describes the HTTP API.
//
//go:embed openapi.json
var OpenAPI []byte

// Options apply to every image of a request.
type Options struct {
	// MaxAge permits a cached answer up to that old.
	MaxAge   policy.Duration `json:"maxAge,omitzero"`
	Platform string          `json:"platform,omitzero"`
	// AnyTag resolves a forbidden tag too.
	AnyTag bool `json:"anyTag,omitzero"`
	// Namespace selects the rules of a namespace, in place of the top-level ones.
	Namespace string `json:"namespace,omitzero"`
}

// Batch is the body of POST /v1/resolve.
type Batch struct {
	Images []string `json:"images"`
	Options
}

// Results is the reply to a Batch.
type Results struct {
	Results []Result `json:"results"`
}

// Result is a pinned reference, or a Reason and Message.
type Result struct {
	Image     string          `json:"image"`
	Pinned    string          `json:"pinned,omitzero"`
	Digest    digest.Digest   `json:"digest,omitzero"`
	MediaType types.MediaType `json:"mediaType,omitzero"`
	Source    verdict.Source  `json:"source,omitzero"`
	// Held is the tag's present digest, if a cooldown holds that.
	Held       *verdict.Hold `json:"held,omitzero"`
	Signer     string        `json:"signer,omitzero"`
	ResolvedAt time.Time     `json:"resolvedAt,omitzero"`
	Reason     image.Reason  `json:"reason,omitzero"`
	Message    string        `json:"message,omitzero"`
	// Findings has every problem. A pinned result can have advisory ones.
	Findings []verdict.Finding `json:"findings,omitzero"`
	// Unchecked is for the command line, which may lack the means to apply a rule.
	Unchecked string `json:"-"`
}

// Failed is the Result of findings that are not all advisory.
func Failed(written string, findings ...verdict.Finding) Result {
	var messages []string
	for _, f := range findings {
		messages = append(messages, "image "+image.Quote(written)+": "+f.Message)
	}
	return Result{Image: written, Reason: verdict.Gravest(findings).Reason, Message: strings.Join(messages, ". "), Findings: findings}
}

// Problem is an RFC 9457 problem. Reason is an image.Reason, or one of the
// server's own for a request that never got as far as an image.
type Problem struct {
	Type     string            `json:"type"`
	Title    string            `json:"title"`
	Status   int               `json:"status"`
	Detail   string            `json:"detail"`
	Reason   string            `json:"reason"`
	Image    string            `json:"image,omitzero"`
	Held     *verdict.Hold     `json:"held,omitzero"`
	Findings []verdict.Finding `json:"findings,omitzero"`
}

// Policy is the reply to GET /v1/policy.
type Policy struct {
	Revision policy.Revision `json:"revision"`
	policy.File
}
