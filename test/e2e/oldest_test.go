//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

// installOldestCRD installs ImagePin alone, as the oldest release has it.
func (f *fleet) installOldestCRD(t *testing.T) {
	t.Helper()
	f.Kubectl("apply", "-f", filepath.Join(rig.OldestChart(t), "crds")).OK(t)
	f.Kubectl("wait", "--for=condition=Established", "crd/imagepins.pinner.dev").OK(t)
}

// TestPodsAreAdmittedUnderTheOldestFormats matters because Helm upgrades no CRD, and a pin lasts as long as its revision.
func TestPodsAreAdmittedUnderTheOldestFormats(t *testing.T) {
	t.Parallel()
	f := &fleet{Cluster: rig.StartCluster(t), registry: registrytest.New(t), certs: rig.NewCerts(t)}
	f.installOldestCRD(t)
	f.StartControllers()
	f.ReportPodsReady()
	f.AddNode("one")
	f.AddNode("two")
	f.policy = rig.Allow(f.registry.Host, f.registry.CAFile) + "requireDigest: true\n"
	for range 2 {
		f.replicas = append(f.replicas, rig.StartBinary(t, rig.OldestBinary(t), f.certs, f.policy, "--kubeconfig", f.Kubeconfig))
	}
	f.Register(rig.Race(t, f.certs, f.replicas...), f.certs, "v1")
	old := f.applyTrio(t, "old")
	allRun(t, old.pods(t, 2), old.first)
	f.awaitPins(t, old.tag, len(trioKinds))
	pins := f.listPins(old)
	old.moveTag()

	for _, replica := range f.replicas {
		rig.Eventually(t, func() error {
			if len(replica.Records()) < 2 {
				return errors.New("a replica has recorded no decision")
			}
			return nil
		})
	}
	for _, replica := range f.replicas {
		replica.Kill()
		openFilesOf(t, replica)
		replica.Binary = rig.Binary()
		replica.Start()
	}
	allRun(t, old.renew(t, 2), old.first)
	equal(t, "the oldest pins", f.listPins(old), pins)

	late := f.applyTrio(t, "late")
	allRun(t, late.pods(t, 2), late.first)
	f.awaitPins(t, late.tag, len(trioKinds))
	late.moveTag()
	allRun(t, late.renew(t, 2), late.first)
}

// openFilesOf has this build take over the records and the policy of a released replica that has ended.
func openFilesOf(t *testing.T, released *rig.Pinner) {
	t.Helper()
	journal := rig.ReadFile(t, released.Decisions)
	old := servicetest.ParseRecords(t, journal)
	if len(old) < 2 {
		t.Fatal("the released build has recorded no decision")
	}
	for line := range strings.Lines(journal) {
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.DisallowUnknownFields()
		rig.Must(t, decoder.Decode(new(servicetest.Record)))
	}

	// A record has the whole policy, with every key of the release.
	p := rig.NewPinner(t, string(old[0].Policy))
	p.Decisions = rig.WriteFile(t, t.TempDir(), "decisions.jsonl", journal)
	p.Args = append(p.Args, "--decisions", p.Decisions)
	p.Start()
	rig.Eventually(t, func() error {
		if len(p.Records()) == len(old) {
			return errors.New("this build has appended no record")
		}
		return nil
	})
	equal(t, "the old records are kept", strings.HasPrefix(rig.ReadFile(t, p.Decisions), journal), true)
	equal(t, "the policy", string(p.Records()[len(old)].Policy), string(old[0].Policy))
}
