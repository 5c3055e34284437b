package policyreport

import (
	"cmp"
	"slices"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/verdict"
)

// merge returns what a workload's report should hold: the fresh results, and the old
// ones that this scan could not check again.
func merge(found *audit.Report, readCluster bool, fresh, old []result) []result {
	var merged []result
	has := func(r result) bool { return slices.ContainsFunc(merged, r.isSame) }
	for _, r := range fresh {
		if i := slices.IndexFunc(old, r.isSame); i >= 0 {
			r.Timestamp = old[i].Timestamp
			if r.Result == errored {
				r.Message = old[i].Message
			}
		}
		if !has(r) {
			merged = append(merged, r)
		}
	}
	for _, r := range old {
		kind := verdict.Kind(r.Policy)
		isOpen := !readCluster || !found.Scope.LooksFor(kind) || slices.ContainsFunc(fresh, r.isHiddenBy)
		if isOpen && slices.Contains(verdict.Kinds(), kind) && !has(r) {
			merged = append(merged, r)
		}
	}
	slices.SortFunc(merged, func(a, b result) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Properties.Container, b.Properties.Container), cmp.Compare(a.Properties.ID, b.Properties.ID))
	})
	return merged
}

func (r result) isSame(other result) bool { return r.Properties.ID == other.Properties.ID }

// isHiddenBy reports whether other is a failed check that could be why r was not found again.
func (r result) isHiddenBy(other result) bool {
	needsLookup := r.Policy != string(verdict.Unpinned)
	return needsLookup && other.Policy == notChecked && other.Properties.Container == r.Properties.Container
}

// rank puts the gravest findings first, and failed checks last.
func (r result) rank() int {
	if i := slices.Index(verdict.Kinds(), verdict.Kind(r.Policy)); i >= 0 {
		return i
	}
	return len(verdict.Kinds())
}
