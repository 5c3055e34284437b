package judge_test

import (
	"testing"
	"time"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/source"
)

// Each case has a pod pass, makes the rule refuse everything, and sends a second pod.
func TestAPassIsSharedOnlyByOneRevisionUnderTheSameRulesForASecond(t *testing.T) {
	type pod struct {
		policy   *policy.Policy
		labels   policy.Labels
		pins     pin.Pins
		image    string
		at       time.Time
		isDryRun bool
	}
	file, err := policy.Parse([]byte("{}"))
	if err != nil {
		t.Fatal(err)
	}
	tag, _ := image.Parse("a.test/app:1")
	newPins := func() pin.Pins { return pin.Pins{{Image: tag, Digest: good}} }
	for name, change := range map[string]func(*pod){
		"":                 func(*pod) {},
		"a new policy":     func(p *pod) { p.policy = policy.New(file) },
		"other labels":     func(p *pod) { p.labels = policy.Labels{"tier": "prod"} },
		"another revision": func(p *pod) { p.pins = newPins() },
		"no pin":           func(p *pod) { p.pins = nil },
		"another tag":      func(p *pod) { p.image = "a.test/app:2@" + good.String() },
		"another digest":   func(p *pod) { p.image = "a.test/app:1@" + banned.String() },
		"the next second":  func(p *pod) { p.at = p.at.Add(time.Second) },
		"a dry run":        func(p *pod) { p.isDryRun = true },
	} {
		p, check := pod{policy: policy.New(file), pins: newPins(), image: tag.Pin(good).String(), at: today}, judge.Check{Signers: []policy.SignerName{"ci"}}
		j := &judge.Judge{Sources: new(bench), Now: func() time.Time { return p.at }, Rules: []judge.Rule{{
			Key: "test", IsOn: func(*policy.Rules) bool { return true }, Peek: func(judge.Case) (judge.Check, bool) { return check, true },
		}}}
		passes := func() bool {
			req := judge.Request{Form: judge.FinalPod, Images: []workload.Image{{Written: p.image}}}
			req.Subject = source.New(source.Options{Now: time.Now}).Anonymous(p.policy.For("shop").WithLabels(p.labels))
			req.Subject.Predict(&inventory.Revision{Pins: p.pins})
			req.Subject.DryRun = p.isDryRun
			v := j.Decide(t.Context(), &req)
			return v.Allowed && v.Rulings[0].Signer() == "ci"
		}
		first := passes()
		check.Problem = image.Problemf(image.Unverified, "no")
		change(&p)
		if second, third := passes(), passes(); !first || second != (name == "") || third != second {
			t.Errorf("after %q, the pods pass: %t, %t, %t", name, first, second, third)
		}
	}
}
