//go:build e2e

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

// BenchmarkRuleSets compares a pinner with 1,000 namespaces that each have a rule set against one with none. It then
// times a ban from the start of the command until both of two replicas refuse the pod, beside a broken set.
func BenchmarkRuleSets(b *testing.B) {
	const set = "{apiVersion: pinner.dev/v1alpha1, kind: ImageRuleSet, metadata: {namespace: %s, name: own}, spec: %s}"
	plain, s := newStage(b), newStage(b)
	s.CreateNamespace(rig.OwnNamespace)
	objects := []string{fmt.Sprintf(set, rig.OwnNamespace, `{verify: [{images: ["*"], signedBy: [misspelt]}]}`)}
	for i := range 1000 {
		namespace := rig.Namespace
		if i > 0 {
			namespace = fmt.Sprint("team-", i)
			objects = append(objects, "{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace+"}}")
		}
		objects = append(objects, fmt.Sprintf(set, namespace, `{forbiddenTags: ["dev-*"], imageRules: [{images: [registry.example/own], condition: 'image.user != ""'}]}`))
	}
	s.Apply("---\n"+strings.Join(objects, "\n---\n"), "--server-side").OK(b)
	s.Kubectl("-n", rig.OwnNamespace, "create", "configmap", "pinner", "--from-file=policy.yaml="+s.pinner.PolicyFile).OK(b)
	s.pinner.Kill()
	var replicas []*rig.Pinner
	for range 2 {
		s.pinner = rig.StartPinner(b, s.certs, rig.ReadFile(b, s.pinner.PolicyFile), "--kubeconfig", s.Kubeconfig, "--namespace", rig.OwnNamespace)
		replicas = append(replicas, s.pinner)
	}
	rig.Eventually(b, func() error {
		if ready := strings.Count(s.Kubectl("get", "imagerulesets", "-A", "-o", "jsonpath={..conditions..status}").OK(b), "True"); ready != 1000 {
			return fmt.Errorf("%d sets are ready", ready)
		}
		return nil
	})
	for _, route := range []string{"mutate", "validate"} {
		b.Run(route, func(b *testing.B) {
			var runners []runner
			for _, one := range []*stage{s, plain} {
				runners = append(runners, runner{one.pinner.URL() + "/" + route, map[string]string{"mutate": one.owned, "validate": one.ownedAndPinned()}[route]})
			}
			all := alternate(b, runners...)
			rate, _ := all[0].against(all[1])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*rate, "%-of-plain")
			b.ReportMetric(s.pinner.Memory(b, "VmRSS"), "resident-MiB")
		})
	}
	b.Run("ban", func(b *testing.B) {
		var seconds []float64
		for i := range 5 {
			bad := s.registry.Pinned(fmt.Sprint("bad:", i))
			began := time.Now()
			var command errgroup.Group
			command.Go(func() error {
				return rig.Command(b.Context(), b, rig.Binary(), "ban", bad, "--reason=test", "--kubeconfig", s.Kubeconfig).Run()
			})
			for _, s.pinner = range replicas {
				for before := s.pinner.Metric("pinner_decisions_total", `reason="DeniedDigest"`); s.pinner.Metric("pinner_decisions_total", `reason="DeniedDigest"`) == before; time.Sleep(20 * time.Millisecond) {
					s.post(b, "/validate", string(servicetest.Encode(servicetest.Create(servicetest.Pod(bad)))))
				}
			}
			seconds = append(seconds, time.Since(began).Seconds())
			rig.Must(b, command.Wait())
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(slices.Max(seconds), "slowest-s")
	})
}
