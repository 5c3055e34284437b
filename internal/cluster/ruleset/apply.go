package ruleset

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/policy"
)

// Apply returns a policy with the sets. It does again only the work that a change has made needed.
func (s *Store) Apply(file *policy.Policy) *policy.Policy {
	s.mu.Lock()
	defer s.mu.Unlock()
	if file != s.file || s.hasPlatformChanged {
		s.file, s.platform, s.hasPlatformChanged = file, s.applyPlatform(file), false
	}
	teams := map[string][]*policy.RuleSet{}
	for namespace, all := range s.spaces {
		for i := 0; i < len(all) && namespace != s.own; i++ {
			e := all[i]
			if i >= policy.MaxTeamSets {
				e.inForce, e.problem, e.checkedUnder = nil, errTooMany, nil
			} else if e.checkedUnder != s.platform {
				e.settle(s.platform)
			}
			if e.inForce != nil {
				teams[namespace] = append(teams[namespace], e.inForce)
			}
		}
	}
	s.whole, s.bans = s.platform.WithTeams(teams, s.whole), Version{}
	for _, e := range s.spaces[s.own] {
		if e.name == policy.BansName && e.problem == nil {
			s.bans = e.version
		}
	}
	return s.whole
}

// BansInForce is the version of the set of bans in the result of the last Apply, or zero.
func (s *Store) BansInForce() Version {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bans
}

// applyPlatform holds each set against the others as they last were in force, the oldest first.
func (s *Store) applyPlatform(file *policy.Policy) *policy.Policy {
	all := s.spaces[s.own]
	for _, e := range all {
		e.inForce = e.lastGood
	}
	for round := range 2 { // a set may need a signer of a later one
		for _, e := range all {
			if round == 0 || e.problem != nil {
				e.settle(s.platformWithout(file, e.name))
			}
		}
	}
	return s.platformWithout(file, "")
}

func (s *Store) platformWithout(file *policy.Policy, name string) *policy.Policy {
	var sets []*policy.RuleSet
	for _, e := range s.spaces[s.own] {
		if e.inForce != nil && e.name != name {
			sets = append(sets, e.inForce)
		}
	}
	return file.WithPlatformSets(sets...)
}

// Admit says why a set must be refused. Call it after Apply.
func (s *Store) Admit(o *Object) error {
	namespace, name := o.Metadata.Namespace, o.Metadata.Name
	set, err := policy.ParseRuleSet(namespace, name, namespace == s.own, o.Spec)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch all := s.spaces[namespace]; {
	case set.IsPlatform:
		return set.Check(s.platformWithout(s.file, name))
	case len(all) >= policy.MaxTeamSets && !slices.ContainsFunc(all, func(e *entry) bool { return e.name == name }):
		return errTooMany
	}
	return set.Check(s.platform)
}

// Outcome is what the last Apply has made of a set.
type Outcome struct {
	Namespace, Name string
	// Problem is nil if it is in force as it is written.
	Problem error
}

// Outcomes are in no order.
func (s *Store) Outcomes() (all []Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entries := range s.spaces {
		for _, e := range entries {
			if e.inForce != nil || e.problem != nil {
				all = append(all, Outcome{e.namespace, e.name, e.problem})
			}
		}
	}
	return all
}

// WriteStatuses brings the stored ones up to date, and returns the first error.
func (s *Store) WriteStatuses(ctx context.Context) (err error) {
	var patches []*Object
	s.mu.Lock()
	for _, entries := range s.spaces {
		for _, e := range entries {
			if status, differs := e.nextStatus(); differs && (e.inForce != nil || e.problem != nil) {
				o := &Object{Status: status}
				o.Metadata.Namespace, o.Metadata.Name, o.Metadata.UID = e.namespace, e.name, e.version.UID
				patches = append(patches, o)
			}
		}
	}
	s.mu.Unlock()
	for _, o := range patches {
		failed := kube.Patch(ctx, s.cluster, Resource, o.Metadata.Namespace, o.Metadata.Name, types.MergePatchType, o, "status")
		if !apierrors.IsNotFound(failed) {
			err = cmp.Or(err, failed)
		}
	}
	return err
}
