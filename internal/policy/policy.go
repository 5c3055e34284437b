package policy

import (
	"errors"
	"slices"
	"time"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// BreakGlassAnnotation admits a pod where the policy permits that; its value
// says why. The API server forwards keys of this form to an ImagePolicyWebhook.
const BreakGlassAnnotation = "pinner.image-policy.k8s.io/break-glass"

// Revision is a hash of the effective policy.
type Revision string

// Policy is a File in force. Nothing may change it after New.
type Policy struct {
	File
	Revision Revision
	// Requirements has one for each of Scoped(VerifyKey), in the same order.
	Requirements []*Requirement
	// Exceptions are those of the File, and then those of its presets.
	Exceptions Exceptions
	// Sets are the rule sets in it. A team's are not in Revision, and their bans and tags not in File.
	Sets          []*RuleSet
	TeamRevisions []Revision
	// UnreadSets says why the cluster's rule sets are not known, or is empty.
	UnreadSets string

	// teams, the platform from which those are made, and their longest cooldown are set in the whole policy. teamDenied is set in a team's.
	teams          map[string]*Policy
	platform       *Policy
	longestOfTeams time.Duration
	teamDenied     map[digest.Digest]*DeniedDigest

	topLevel  Rules
	overrides []*Rules
	hosts     map[string]*Host
	denied    map[digest.Digest]*DeniedDigest
	scoped    map[Key][]*ScopedRule
	// selecting are the scoped rules that have a selector.
	selecting []*ScopedRule
	waivers   []*Exception
	// trustAll turns the guard on internal addresses off.
	trustAll bool
}

// canonicalJSON gives the same bytes for the same value.
var canonicalJSON = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// New puts file in force, with more patterns on its allow-list.
func New(file File, allow ...image.Pattern) *Policy {
	file.Registries.Allow = slices.Clone(file.Registries.Allow)
	for _, pattern := range allow {
		if !slices.Contains(file.Registries.Allow, pattern) {
			file.Registries.Allow = append(file.Registries.Allow, pattern)
		}
	}
	content, _ := json.Marshal(file, canonicalJSON) // every type in File marshals
	p := &Policy{File: file, Revision: Revision(digest.FromBytes(content).Encoded()[:16]), hosts: map[string]*Host{}}
	for i, h := range file.Registries.Hosts {
		p.hosts[string(h.Host)] = &file.Registries.Hosts[i]
	}
	p.denied = indexDenied(file.DeniedDigests)
	p.scoped = map[Key][]*ScopedRule{}
	for _, rule := range p.ScopedRules() {
		if p.scoped[rule.key] = append(p.scoped[rule.key], rule); rule.Selector != nil {
			p.selecting = append(p.selecting, rule)
		}
	}
	p.Requirements = p.requirements(0)
	p.Exceptions = slices.Clip(file.Exceptions)
	for _, preset := range file.Presets {
		p.Exceptions = append(p.Exceptions, preset.Exception())
	}
	for i, e := range p.Exceptions {
		if e.Effect == Waive {
			p.waivers = append(p.waivers, &p.Exceptions[i])
		}
	}
	p.topLevel = *p.Under(NamespaceRule{})
	for i, override := range p.Namespaces {
		p.overrides = append(p.overrides, p.Under(override))
		p.overrides[i].entry.index = i
	}
	return p
}

// Personal is the policy of a command run with no policy file: any registry,
// internal ones too, since the person at the keyboard chose the references.
func Personal() *Policy {
	p := New(Defaults(), image.AnyRegistry())
	p.trustAll = true
	return p
}

// Host returns the settings for a registry, which are zero if it has no entry.
func (p *Policy) Host(host string) Host {
	if h := p.hosts[host]; h != nil {
		return *h
	}
	return Host{}
}

// IsPlaceholder reports whether an injector is expected to replace the image.
func (p *Policy) IsPlaceholder(written string) bool { return slices.Contains(p.Placeholders, written) }

// MayRequireLock reports whether requireLock is set for any namespace.
func (p *Policy) MayRequireLock() bool {
	return p.RequireLock || slices.ContainsFunc(p.Namespaces, func(r NamespaceRule) bool { return or(r.RequireLock, false) })
}

// CheckAllowList refuses a policy that would deny every image.
func (f *File) CheckAllowList() error {
	if len(f.Registries.Allow) == 0 {
		return errors.New("no registry is allowed; list some under registries.allow, or give --allow, as in --allow docker.io/library,ghcr.io/acme")
	}
	return nil
}

// MissingLabels lists the required labels for which has reports false.
func (p *Policy) MissingLabels(has func(key string) bool) []verdict.LabelKey {
	var missing []verdict.LabelKey
	for _, key := range p.RequiredLabels {
		if !has(string(key)) {
			missing = append(missing, verdict.LabelKey(key))
		}
	}
	return missing
}
