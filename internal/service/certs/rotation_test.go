package certs

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"maps"
	"testing"
	"time"
)

var names = []string{"pinner.pinner-system.svc"}

func verify(t *testing.T, served, published secretData, now time.Time) {
	t.Helper()
	roots, err := Pool(published[bundleKey])
	if err == nil {
		_, err = served.leaf(servingKey, now).Verify(x509.VerifyOptions{Roots: roots, DNSName: names[0], CurrentTime: now})
	}
	if err != nil {
		t.Fatalf("at %s: %v", now, err)
	}
}

// step also checks that a replica or an API server may lag by one step.
func step(t *testing.T, m secretData, asked Rotation, settled bool, now time.Time) secretData {
	t.Helper()
	next, err := m.advance(names, asked, settled, now)
	if err != nil {
		t.Fatal(err)
	}
	if verify(t, next, next, now); m.leaf(servingKey, now) != nil {
		verify(t, m, next, now)
		verify(t, next, m, now)
	}
	return next
}

func authorities(m secretData) int { return bytes.Count(m[bundleKey], []byte("BEGIN")) }

func TestTwentyYearsPassWithEveryCertificateTrusted(t *testing.T) {
	now, m := time.Now(), secretData(nil)
	signers, certificates := map[string]bool{}, map[string]bool{}
	for range 20 * 12 {
		m = step(t, m, "", true, now)
		signers[string(m.pair(signerKey).Cert)], certificates[string(m.pair(servingKey).Cert)] = true, true
		if authorities(m) > 2 {
			t.Fatal("old CAs pile up")
		}
		now = now.AddDate(0, 1, 0)
	}
	if len(signers) != 3 || len(certificates) < 20 || len(certificates) > 35 {
		t.Errorf("%d CAs and %d certificates", len(signers), len(certificates))
	}
}

func TestANewCAWaitsUntilItIsTrusted(t *testing.T) {
	now := time.Now()
	first := step(t, nil, "", false, now)
	if again := step(t, first, "", true, now.Add(time.Hour)); !maps.EqualFunc(first, again, bytes.Equal) {
		t.Error("a steady Secret changed")
	}
	staged := step(t, step(t, first, RotateCA, true, now), "", false, now.Add(time.Hour))
	if !bytes.Equal(staged.pair(servingKey).Cert, first.pair(servingKey).Cert) || authorities(staged) != 2 {
		t.Error("the new CA signed before its bundle had settled")
	}
	promoted := step(t, staged, "", true, now)
	if authorities(step(t, promoted, "", true, now.Add(RetireAfter-time.Minute))) != 2 {
		t.Error("the old CA left early")
	}
	if retired := step(t, promoted, "", true, now.Add(RetireAfter+time.Minute)); !bytes.Equal(retired[bundleKey], staged.pair(nextKey).Cert) {
		t.Error("the old CA is still trusted")
	}
}

func TestADamagedSecretIsRepaired(t *testing.T) {
	now := time.Now()
	whole := step(t, nil, "", false, now)
	for key := range whole {
		m := maps.Clone(whole)
		m[key] = []byte("damaged\n")
		for range 2 {
			var err error
			if m, err = m.advance(names, "", true, now); err != nil {
				t.Fatal(key, err)
			}
		}
		verify(t, m, m, now)
	}
	step(t, whole, "", false, now.AddDate(11, 0, 0)) // a cluster that was off until all had expired
}

func TestANewReplicaKeepsThePublishedCAsOfAnEmptiedSecret(t *testing.T) {
	now := time.Now()
	running := step(t, nil, "", false, now)
	for _, bundle := range [][]byte{running[bundleKey], bytes.TrimSpace(running[bundleKey])} {
		var config webhookConfig
		if err := json.Unmarshal([]byte(`{"webhooks": [{}]}`), &config); err != nil {
			t.Fatal(err)
		}
		config.Webhooks[0].ClientConfig.CABundle = bundle
		fresh := step(t, secretData{bundleKey: webhookConfigs{nil, &config}.published()}, "", false, now)
		verify(t, running, fresh, now)
		if later := step(t, fresh, "", true, now.Add(2*RetireAfter)); authorities(later) != 1 {
			t.Error("the old CA stays")
		}
	}
}

func TestReplicasWithOtherNamesAgree(t *testing.T) {
	now := time.Now()
	both, err := step(t, nil, "", false, now).advance([]string{"127.0.0.1"}, "", false, now)
	if err != nil || both.leaf(servingKey, now).VerifyHostname("127.0.0.1") != nil {
		t.Fatal("the new name is missing", err)
	}
	if !maps.EqualFunc(both, step(t, both, "", false, now), bytes.Equal) {
		t.Error("the first replica replaced the certificate again")
	}
}
