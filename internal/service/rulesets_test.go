package service_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/internal/trust/evidence"
)

// teams is a pinner with a cluster that has rule sets.
type teams struct {
	*testing.T
	cluster  *kubetest.Server
	registry *registrytest.Registry
	serial   int
}

func newTeams(t *testing.T) *teams {
	t.Parallel()
	w := &teams{T: t, cluster: kubetest.New(t), registry: registrytest.New(t)}
	w.cluster.Keep(evidence.Resource)
	return w
}

func (w *teams) start(policy string) *servicetest.Pinner {
	return servicetest.Start(w.T, servicetest.Allow(w.registry)+policy, func(o *service.Options) { o.Cluster, o.Namespace = w.cluster.Client, "pinner-system" })
}

func (w *teams) put(namespace, name, spec string, args ...any) {
	w.serial++
	kubetest.PutValue(w.cluster, ruleset.Resource, json.RawMessage(fmt.Sprintf(`{"metadata": {"namespace": %q, "name": %q, "uid": "%[1]s/%[2]s", "generation": %d, "creationTimestamp": "%04[3]d"}, "spec": %s}`,
		namespace, name, w.serial, fmt.Sprintf(spec, args...))))
}

// refusal is that of a pod, or empty.
func refusal(p *servicetest.Pinner, namespace, image string) string {
	pod := servicetest.Pod(image)
	pod.Namespace = namespace
	return p.Admit(pod).Message
}

func (w *teams) mustHave(got, part string) {
	if w.Helper(); !strings.Contains(got, part) || part == "" && got != "" {
		w.Errorf("want %q, got %q", part, got)
	}
}

func TestAReplicaThatHasNotReadTheSetsAdmitsNothing(t *testing.T) {
	w := newTeams(t)
	bad, good := w.registry.Pinned("app:1"), w.registry.Pinned("app:2")
	w.put("pinner-system", "bans", `{"deniedDigests": [{"digest": %q}]}`, bad)
	w.cluster.Refuse(ruleset.Resource.Plural, http.StatusInternalServerError)
	p := w.start("onLookupFailure: Allow")
	w.mustHave(refusal(p, "team", bad), "has not read the rule sets")
	w.mustHave(string(p.Do(http.MethodGet, "/readyz", nil).Body), "waiting for the rule sets")
	w.cluster.Refuse(ruleset.Resource.Plural, 0)
	servicetest.Eventually(t, "the sets", func() bool { return refusal(p, "team", good) == "" })
	w.mustHave(refusal(p, "team", bad), "DeniedDigest")

	for _, status := range []int32{http.StatusNotFound, http.StatusForbidden} { // the second is an old role's answer
		w.cluster.Refuse(ruleset.Resource.Plural, status)
		p = w.start("")
		w.mustHave(refusal(p, "team", bad), "")
		w.mustHave(p.Log.String(), "the ImageRuleSet CRD is not installed")
	}
}

func TestATeamsSignersAndEvidenceAreItsOwn(t *testing.T) {
	w := newTeams(t)
	platform, one, two := sigstoretest.NewKey(t), sigstoretest.NewKey(t), sigstoretest.NewKey(t)
	const signed = `{"signers": {"own": {"keys": [%q]}}, "verify": [{"name": "signed", "images": ["*"], "signedBy": ["own"]}]}`
	w.put("one", "set", signed, one.PEM())
	w.put("two", "set", signed, two.PEM())
	policy := fmt.Sprintf("signers: {release: {keys: [%q]}}\nverify: [{name: signed, images: ['*'], signedBy: [release]}]", platform.PEM())
	push := func(keys ...*sigstoretest.Key) string {
		d := w.registry.Push("app:1")
		for _, key := range keys {
			w.registry.Attach("app", d, key.Signature(d))
		}
		return w.registry.Image("app:1@") + d.String()
	}
	p, all, partly := w.start(policy), push(platform, one, two), push(platform, one)
	w.mustHave(refusal(p, "one", push(one)), ": signed wants a signature by release")
	w.mustHave(refusal(p, "one", partly), "")
	w.mustHave(refusal(p, "two", partly), "set/signed wants a signature by set/own")
	w.mustHave(refusal(p, "three", push(platform)), "")
	before := len(w.cluster.Kept(evidence.Resource))
	w.mustHave(refusal(p, "one", all)+refusal(p, "two", all), "")
	servicetest.Eventually(t, "the evidence", func() bool { return len(w.cluster.Kept(evidence.Resource)) >= before+3 })
	w.registry.Intercept(registrytest.Status(http.StatusBadGateway))
	restarted := w.start(policy)
	w.mustHave(refusal(restarted, "one", all)+refusal(restarted, "two", all), "")
}

func TestTheLimitsOnATeam(t *testing.T) {
	w := newTeams(t)
	for i := range 10 * policy.MaxTeamSets {
		w.put("many", fmt.Sprint("set-", i), `{"forbiddenTags": ["tag-%d"]}`, i)
	}
	list := "[" + strings.Repeat("1,", 40) + "1]"
	w.put("costly", "set", `{"imageRules": [{"images": ["*"], "condition": "%[1]s.all(a, %[1]s.all(b, %[1]s.all(c, a == c)))"}]}`, list)
	p := w.start("")
	w.mustHave(refusal(p, "many", w.registry.Pinned("app:tag-4")[:len(w.registry.Image("app:tag-4"))]), "ForbiddenTag")
	w.mustHave(refusal(p, "many", w.registry.Pinned("app:tag-5")[:len(w.registry.Image("app:tag-5"))]), "")
	w.mustHave(refusal(p, "costly", w.registry.Image("app:1@")+w.registry.PushConfigured("app:1", "{}").String()), "cost limit")

	rule := `{"images": ["*"], "age": "1h"}`
	for spec, part := range map[string]string{
		`{}`: "at most 5 rule sets",
		`{"cooldown": [` + strings.Repeat(rule+",", policy.MaxTeamItems) + rule + `]}`:                    "at most 20",
		`{"cooldown": [{"images": ["*"], "age": "31d"}]}`:                                                 "at most 30 days",
		`{"forbiddenTags": ["` + strings.Repeat("a", 10*policy.MaxTeamSetSize) + `"]}`:                    "larger than 64 KiB",
		`{"imageRules": [{"images": ["*"], "condition": "` + strings.Repeat("true && ", 300) + `true"}]}`: "at most 2048 bytes",
	} {
		review := `{"request": {"uid": "1", "object": {"metadata": {"namespace": "many", "name": "new"}, "spec": ` + spec + `}}}`
		w.mustHave(string(p.Do(http.MethodPost, "/rulesets", []byte(review)).Body), part)
	}
}

func TestAPlatformSetThatNoLongerFitsHoldsUpNoBan(t *testing.T) {
	w := newTeams(t)
	const rule = "imageRules: [{name: %s, images: [registry.example], condition: 'true'}]"
	bad, waived := w.registry.Pinned("app:1"), w.registry.Pinned("app:2")
	w.put("pinner-system", "waiver", `{"deniedDigests": [{"digest": %q}], "exceptions": [{"name": "e", "effect": "Waive", "images": ["registry.example"], "waive": ["old"], "expires": "2999-01-01"}]}`, waived)
	p := w.start(fmt.Sprintf(rule, "old"))
	w.mustHave(refusal(p, "team", waived), "DeniedDigest")
	servicetest.WriteFile(t, p.PolicyFile, servicetest.Allow(w.registry)+fmt.Sprintf(rule, "renamed"))
	servicetest.Eventually(t, "the broken set", func() bool { return p.Metric("pinner_rule_sets_broken") == 1 })
	w.put("pinner-system", "bans", `{"deniedDigests": [{"digest": %q}]}`, bad)
	servicetest.Eventually(t, "the ban", func() bool { return strings.Contains(refusal(p, "team", bad), "DeniedDigest") })
}
