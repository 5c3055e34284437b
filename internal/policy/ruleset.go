package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"
	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/verdict"
)

// The limits on a team's rule sets, which keep one namespace from costing the others time or memory.
const (
	MaxTeamSets    = 5
	MaxTeamSetSize = 64 << 10
	// MaxTeamItems bounds a set's rules, its attestations, and its signers with their keys.
	MaxTeamItems         = 20
	MaxTeamConditionSize = 2 << 10
	MaxTeamConditionCost = MaxConditionCost / 10
	MaxTeamCooldown      = 30 * 24 * time.Hour
	// MaxPlatformSetSize leaves room in the object for a copy in its status.
	MaxPlatformSetSize = 512 << 10
)

// BansName is that of the platform's set which pinner ban writes. It can hold nothing else, so that the right to write it gives no more.
const BansName = "bans"

// teamKeys are those that can only tighten.
var teamKeys = []string{"signers", "verify", "imageRules", "cooldown", "deniedDigests", "forbiddenTags"}

// RuleSet is a piece of policy from the cluster. It never changes.
type RuleSet struct {
	Namespace, Name string
	// IsPlatform is set in pinner's own namespace. Any other set binds only its own.
	IsPlatform bool
	// Spec is the text that was parsed, and Revision a hash of all this.
	Spec     jsontext.Value
	Revision Revision
	file     File
	// lists has the fields of file that the set gives.
	lists [][]int
}

// ID is namespace/name.
func (s *RuleSet) ID() verdict.RuleSet { return verdict.RuleSet(s.Namespace + "/" + s.Name) }

// ParseRuleSet makes the checks that need no other part of the policy. An error names the key at fault.
func ParseRuleSet(namespace, name string, isPlatform bool, spec jsontext.Value) (*RuleSet, error) {
	s, limit := &RuleSet{Namespace: namespace, Name: name, IsPlatform: isPlatform, Spec: spec}, MaxTeamSetSize
	if isPlatform {
		limit = MaxPlatformSetSize
	}
	if len(spec) > limit {
		return nil, fmt.Errorf("spec: it is larger than %d KiB; split it", limit>>10)
	}
	s.Revision = Revision(digest.FromString(string(s.ID()) + "\n" + string(spec)).Encoded()[:16])
	root, err := parseDocument(spec)
	if err != nil || root == nil {
		return s, err
	}
	d := decoder{keys: map[string]bool{}, isForTeam: !isPlatform}
	if err = d.decode(root, reflect.ValueOf(&s.file).Elem(), "spec"); err != nil {
		if placed, ok := errors.AsType[*placeError](err); ok { // the API server keeps no lines
			err = fmt.Errorf("%s: %w", placed.key, placed.err)
		}
		return nil, err
	}
	if err := cmp.Or(s.findLists(reflect.TypeFor[File](), nil, "spec", d.keys), s.checkNoFiles(), s.checkLimits()); err != nil {
		return nil, err
	}
	s.claim()
	return s, nil
}

// findLists refuses any key that is not a list which the set may add to.
func (s *RuleSet) findLists(t reflect.Type, index []int, key string, given map[string]bool) error {
	for field := range t.Fields() {
		name, at := keyOf(field), append(slices.Clone(index), field.Index...)
		switch place := key + "." + name; {
		case !given[place]:
		case !s.IsPlatform && !slices.Contains(teamKeys, name):
			return fmt.Errorf("%s: a team's set can only tighten the policy, with %s", place, strings.Join(teamKeys, ", "))
		case s.IsPlatform && s.Name == BansName && name != "deniedDigests":
			return fmt.Errorf("%s: the set %s holds only deniedDigests", place, BansName)
		case field.Type.Kind() == reflect.Slice && name != "actions":
			s.lists = append(s.lists, at)
		case field.Type.Kind() == reflect.Struct:
			if err := s.findLists(field.Type, at, place, given); err != nil {
				return err
			}
		case name != "signers":
			return fmt.Errorf("%s: a set can only add to lists and to signers; change this in the chart's policy", place)
		}
	}
	return nil
}

func (s *RuleSet) checkNoFiles() error {
	if files := s.file.trustFiles(); len(files) > 0 {
		return fmt.Errorf("spec.%s: a set cannot name a file; write its content here", files[0].key)
	}
	if i := slices.IndexFunc(s.file.Registries.Hosts, func(h Host) bool { return h.CAFile != "" && !IsInlineCA(h.CAFile) }); i >= 0 {
		return fmt.Errorf("spec.registries.hosts[%d].caFile: a set cannot name a file; write its content here", i)
	}
	return nil
}

func (s *RuleSet) checkLimits() error {
	keys, attestations := 0, 0
	for _, signer := range s.file.Signers {
		keys += max(len(signer.Keys), 1)
	}
	for _, rule := range s.file.Verify {
		attestations += len(rule.Attestations)
	}
	switch {
	case s.IsPlatform:
	case max(keys, attestations, len(s.file.ScopedRules()), len(s.file.ForbiddenTags)) > MaxTeamItems:
		return fmt.Errorf("spec: a team's set has at most %d each of rules, attestations, forbidden tags, and signers or their keys", MaxTeamItems)
	case s.file.LongestCooldown() > MaxTeamCooldown:
		return fmt.Errorf("spec.cooldown: a team's age is at most %d days", MaxTeamCooldown/(24*time.Hour))
	}
	return nil
}

// claim marks what comes from the set. A team's rules and signers get the set's name before their own, so
// that they can be taken for nobody else's.
func (s *RuleSet) claim() {
	for _, rule := range s.file.ScopedRules() {
		if rule.origin.set = s; !s.IsPlatform || rule.Scope.Name == "" {
			rule.origin.name = verdict.RuleName(s.Name+"/") + rule.Name
		}
	}
	for i := range s.file.DeniedDigests {
		s.file.DeniedDigests[i].set = s.ID()
	}
	for i := 0; i < len(s.file.Verify) && !s.IsPlatform; i++ {
		lists := [][]SignerName{s.file.Verify[i].SignedBy}
		for _, a := range s.file.Verify[i].Attestations {
			lists = append(lists, a.SignedBy, a.ClearedBy)
		}
		for _, names := range lists {
			for n, name := range names {
				if s.file.Signers[name] != nil {
					names[n] = s.signerName(name)
				}
			}
		}
	}
}

func (s *RuleSet) signerName(name SignerName) SignerName {
	if s.IsPlatform {
		return name
	}
	return SignerName(s.Name+"/") + name
}

// addTo returns file with the set's items. A signer that it already has stays.
func (s *RuleSet) addTo(file File) File {
	for _, index := range s.lists {
		list := reflect.ValueOf(&file).Elem().FieldByIndex(index)
		list.Set(reflect.AppendSlice(list.Slice3(0, list.Len(), list.Len()), reflect.ValueOf(s.file).FieldByIndex(index)))
	}
	if len(s.file.Signers) > 0 {
		all := map[SignerName]*Signer{}
		for name, signer := range s.file.Signers {
			all[s.signerName(name)] = signer
		}
		maps.Copy(all, file.Signers)
		file.Signers = all
	}
	return file
}

// Check says why a set does not fit into the platform's policy, which must not hold it.
func (s *RuleSet) Check(platform *Policy) error {
	for _, name := range slices.Sorted(maps.Keys(s.file.Signers)) {
		if own := platform.Signers[name]; own != nil && canonical(reflect.ValueOf(own)) != canonical(reflect.ValueOf(s.file.Signers[name])) {
			return fmt.Errorf("spec.signers.%s: the platform has a signer of that name; use that, or choose another name", name)
		}
	}
	own := s.file
	own.Signers = s.addTo(File{Signers: platform.Signers}).Signers
	if err := own.checkSigners(); err != nil {
		return fmt.Errorf("spec.%w", err)
	}
	if s.IsPlatform {
		err := s.checkWithin(s.addTo(platform.File))
		if before := s.checkWithin(platform.File); err != nil && before != nil && err.Error() == before.Error() {
			return nil // the fault is another set's
		}
		return err
	}
	rules := platform.For(s.Namespace)
	for i, rule := range s.file.Verify {
		there, _ := image.Parse(string(rule.SignaturesIn))
		if rule.SignaturesIn != "" && !slices.ContainsFunc(append(rules.possible, rules), func(r *Rules) bool { return r.Allow.Match(there) }) {
			return fmt.Errorf("spec.verify[%d].signaturesIn: %s is not on this namespace's allow-list", i, rule.SignaturesIn)
		}
	}
	return own.checkNames()
}

// checkWithin makes the checks on a whole policy that the set's items could fail.
func (s *RuleSet) checkWithin(whole File) error {
	for _, index := range s.lists {
		if list, ok := reflect.TypeAssert[listChecker](reflect.ValueOf(whole).FieldByIndex(index)); ok {
			if _, err := list.checkItems(); err != nil {
				return fmt.Errorf("spec.%s, together with the rest of the policy: %w", keyOf(reflect.TypeFor[File]().FieldByIndex(index)), err)
			}
		}
	}
	return cmp.Or(whole.checkNames(), whole.checkRewrittenImages())
}
