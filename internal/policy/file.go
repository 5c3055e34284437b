package policy

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"pinner.dev/pinner/internal/image"
)

// File is the policy as it is written, and as it is shown once defaults are in.
type File struct {
	Registries      Registries      `json:"registries"`
	Credentials     Credentials     `json:"credentials"`
	ForbiddenTags   Globs           `json:"forbiddenTags"`
	RequireDigest   bool            `json:"requireDigest"`
	RequiredLabels  []LabelKey      `json:"requiredLabels"`
	Placeholders    []string        `json:"placeholders"`
	Rewrites        Rewrites        `json:"rewrites"`
	Actions         Actions         `json:"actions"`
	OnLookupFailure FailureMode     `json:"onLookupFailure"`
	Namespaces      []NamespaceRule `json:"namespaces"`
	Exceptions      Exceptions      `json:"exceptions"`
	BreakGlass      BreakGlass      `json:"breakGlass"`
	RevisionPins    RevisionPins    `json:"revisionPins"`
	Cache           Cache           `json:"cache"`
	ImagePaths      []ImagePaths    `json:"imagePaths"`

	// These are left out when they are not set, so that a policy without them keeps its revision.
	PinnedForm    PinnedForm             `json:"pinnedForm,omitzero"`
	DeniedDigests []DeniedDigest         `json:"deniedDigests,omitzero"`
	Signers       map[SignerName]*Signer `json:"signers,omitzero"`
	TrustedRoot   *TrustedRoot           `json:"trustedRoot,omitzero"`
	Verify        []VerifyRule           `json:"verify,omitzero"`
	RequireLock   bool                   `json:"requireLock,omitzero"`
	Presets       []Preset               `json:"presets,omitzero"`
	Watch         Watch                  `json:"watch,omitzero"`
	Cooldown      []CooldownRule         `json:"cooldown,omitzero"`
	Follow        []FollowRule           `json:"follow,omitzero"`
	ImageRules    []ImageRule            `json:"imageRules,omitzero"`
}

// Defaults is the policy of an empty file. It allows no registry.
func Defaults() File {
	return File{
		ForbiddenTags:   Globs{image.DefaultTag},
		Placeholders:    []string{"auto"},
		Actions:         Actions{Deny},
		OnLookupFailure: FailDeny,
		RevisionPins:    RevisionPins{Enabled: true},
		Cache:           Cache{Size: 10000, TTL: Duration(30 * time.Second), StaleFor: Duration(time.Hour)},
	}
}

// Registries says which registries may be used and how to reach them.
type Registries struct {
	Allow image.Patterns `json:"allow"`
	Hosts Hosts          `json:"hosts"`
}

// Credentials names the cloud identities that pinner may log in with.
type Credentials struct {
	Cloud []Cloud `json:"cloud"`
}

// BreakGlass says where BreakGlassAnnotation admits a pod.
type BreakGlass struct {
	Namespaces Namespaces `json:"namespaces"`
}

// Cache bounds the number and the age of remembered answers.
type Cache struct {
	Size     int      `json:"size"`
	TTL      Duration `json:"ttl"`
	StaleFor Duration `json:"staleFor"`
}

func (c *Cache) check() error {
	if c.Size < 1 {
		return errors.New("size must be at least 1; to ask the registry every time, set ttl: 0s")
	}
	return nil
}

// Actions is what a violation gets, as in a ValidatingAdmissionPolicyBinding.
type Actions []Action

// Has reports whether action is among a.
func (a Actions) Has(action Action) bool { return slices.Contains(a, action) }

func (a *Actions) check() error {
	slices.Sort(*a)
	*a = slices.Compact(*a)
	switch {
	case len(*a) == 0:
		return fmt.Errorf("list at least one of %s, %s and %s", Deny, Warn, Audit)
	case a.Has(Deny) && a.Has(Warn):
		return fmt.Errorf("%s and %s exclude each other: a refusal already carries the message", Deny, Warn)
	}
	return nil
}
