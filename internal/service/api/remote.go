package api

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/resolve"
	"pinner.dev/pinner/internal/source"
)

// Remote lets a judge in this process get its digests from a server. The server
// applies its own rules on references and digests, under the subject's namespace.
// Use the local judge with a policy from Defer. A Remote serves one run of a command.
type Remote struct {
	Client *Client
	AnyTag bool

	// mu makes the requests take turns, so that later ones can use the answers of earlier ones.
	mu sync.Mutex
	// asked has the images that the server has resolved in this run.
	asked map[string]bool
	err   error
}

// Defer returns a policy that leaves the allow-lists and forbidden tags to a server.
// It keeps file's exceptions and rewrites, which the resolve API does not apply, and its bans.
func Defer(file policy.File) *policy.Policy {
	file.Registries.Allow = image.Patterns{image.AnyRegistry()}
	file.ForbiddenTags = nil
	file.Namespaces = slices.Clone(file.Namespaces)
	for i := range file.Namespaces { // requireLock decides what a CheckOnly exception does
		file.Namespaces[i].Allow, file.Namespaces[i].ForbiddenTags = nil, nil
	}
	return policy.New(file)
}

// Commit implements judge.Sources. A server's answers leave nothing to store.
func (*Remote) Commit(context.Context, *source.Subject, []*source.Choice, bool) {}

// Choose implements judge.Sources. If the server cannot be asked, every answer is a
// failed lookup, and Err has the cause.
func (r *Remote) Choose(ctx context.Context, subject *source.Subject, refs []source.Want) []source.Choice {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A tag gets one digest in a run, in every namespace: it is asked afresh, and then from the server's cache.
	var fresh, again []string
	results := map[string]Result{}
	for _, ref := range refs {
		text := ref.String()
		if _, isListed := results[text]; isListed {
			continue
		}
		if results[text] = (Result{}); r.asked[text] {
			again = append(again, text)
		} else {
			fresh = append(fresh, text)
		}
	}
	r.askInto(ctx, results, subject, fresh, 0)
	r.askInto(ctx, results, subject, again, time.Hour)
	answers := make([]source.Choice, len(refs))
	for i, ref := range refs {
		if r.err != nil {
			answers[i].Problem = image.Problemf(image.Unavailable, "%v", r.err)
		} else {
			answers[i] = results[ref.String()].answer()
		}
	}
	return answers
}

func (r *Remote) askInto(ctx context.Context, results map[string]Result, subject *source.Subject, images []string, maxAge time.Duration) {
	if r.err != nil || images == nil {
		return
	}
	// A file may have a variable for its namespace. That gets the top-level rules.
	namespace, _ := policy.ParseNamespace(subject.Rules.Namespace)
	var answered []Result
	answered, r.err = r.Client.Resolve(ctx, images, Options{MaxAge: policy.Duration(maxAge), Platform: subject.Platform, AnyTag: r.AnyTag, Namespace: namespace})
	if r.asked == nil {
		r.asked = map[string]bool{}
	}
	for i, result := range answered {
		results[images[i]] = result
		r.asked[images[i]] = result.Reason == "" || r.asked[images[i]]
	}
}

// Err is why the server could not be asked, or nil.
func (r *Remote) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

func (r Result) answer() source.Choice {
	answer := resolve.Answer{Digest: r.Digest, MediaType: r.MediaType, Source: r.Source, ResolvedAt: r.ResolvedAt}
	if r.Reason != "" {
		answer = resolve.Answer{Problem: &image.Problem{Reason: r.Reason, Detail: strings.TrimPrefix(r.Message, "image "+image.Quote(r.Image)+": "+string(r.Reason)+": ")}}
	}
	return source.Choice{Answer: answer, Findings: r.Findings}
}
