package audit_test

import (
	"testing"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/verdict"
)

func TestADeniedDigestIsFoundHoweverItArrived(t *testing.T) {
	f := newFixture(t)
	f.push("BAD", "app:1")
	f.push("GOOD", "app:1")
	f.put("Pod/typed", spec("REG/other@$BAD"))
	f.put("Pod/mended", submitted("REG/app:1"), spec("REG/app:1@$BAD"))
	f.put("Pod/unpinned", spec("REG/app:1"), reporting("REG/app@$BAD"))
	f.put("Pod/good", spec("REG/app:1@$GOOD"))
	f.put("ReplicaSet/idle", replicas(0, "REG/app:1"))
	f.pin("ReplicaSet/idle", "REG/app:1@$BAD")
	for _, offline := range []bool{false, true} {
		f.expect(f.scan(f.policy("deniedDigests: [{digest: $BAD}]"), audit.Scope{Only: []verdict.Kind{verdict.Denied}, Offline: offline}),
			"Pod/mended denied 1 c0 REG/app:1@$BAD DeniedDigest",
			"Pod/typed denied 1 c0 REG/other@$BAD DeniedDigest",
			"Pod/unpinned denied 1 c0 REG/app:1 DeniedDigest",
			"ReplicaSet/idle denied 0 c0 REG/app:1 DeniedDigest")
	}
}

func TestAMoveIsSeenUnderTheDigestForm(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.push("B", "app:1")
	f.put("Pod/web", `metadata: {annotations: {pinner.dev/original-images: '{"c0": "REG/app:1"}', pinner.dev/pinned-images: '{"c0": "REG/app:1@$A"}'}}`, spec("REG/app@$A"))
	f.expect(f.scan(f.policy(""), audit.Scope{}), "Pod/web moved 1 c0 REG/app@$A $A to $B")
}
