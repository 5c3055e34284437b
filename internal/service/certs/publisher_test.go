package certs

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"
)

func configWith(t *testing.T, bundle []byte) *webhookConfig {
	t.Helper()
	config := new(webhookConfig)
	text := fmt.Sprintf(`{"webhooks": [{"clientConfig": {"caBundle": %q}}]}`, base64.StdEncoding.EncodeToString(bundle))
	if err := json.Unmarshal([]byte(text), config); err != nil {
		t.Fatal(err)
	}
	return config
}

func TestAGivenCAJoinsTheOldOneAndThenReplacesIt(t *testing.T) {
	now := time.Now()
	var cas [2][]byte
	for i := range cas {
		ca, err := NewAuthority(now, AuthorityLifetime)
		if err != nil {
			t.Fatal(err)
		}
		cas[i] = ca.Cert
	}
	old, given := cas[0], cas[1]
	both := slices.Concat(old, given)
	type round struct {
		after                      time.Duration
		mutating, validating, want []byte
		isTrusted                  bool
	}
	for name, rounds := range map[string][]round{
		"the first replica": {
			{0, old, old, both, false},
			{time.Second, both, both, both, false},
			{settleTime, both, both, both, true},
			{RetireAfter / 2, both, both, both, true},
			{RetireAfter / 2, both, both, given, true},
		},
		"a later replica": {{0, both, both, both, true}},
		"an old replica puts its bundle back": {
			{0, old, old, both, false},
			{settleTime, old, old, both, false},
			{time.Second, both, both, both, false},
		},
		"only one configuration has it": {{0, both, old, both, false}},
		"there is no bundle yet":        {{0, nil, nil, given, false}},
	} {
		p := &Publisher{Bundle: given, Now: func() time.Time { return now }}
		for i, r := range rounds {
			now = now.Add(r.after)
			got := p.next(webhookConfigs{configWith(t, r.mutating), configWith(t, r.validating)})
			if !bytes.Equal(got, r.want) || p.IsTrusted() != r.isTrusted {
				t.Errorf("%s, round %d: trusted is %t, and the bundle is\n%s", name, i, p.IsTrusted(), got)
			}
		}
	}

	// After an emergency switch-off there is nothing to wait for.
	p := &Publisher{Bundle: given, Now: time.Now}
	if p.next(webhookConfigs{nil, nil}); !p.IsTrusted() {
		t.Error("it waits for configurations that do not exist")
	}
}
