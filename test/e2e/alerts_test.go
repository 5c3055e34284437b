//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"pinner.dev/pinner/test/rig"
)

// series has promtool's notation for values, one a minute, by series: 5+2x3 is 5 7 9 11.
type series map[string]string

// podsThatWait is a histogram of 100 pods a minute, of which some wait for a time between two buckets' edges.
func podsThatWait(route string, pods int, edge string) series {
	histogram := series{}
	count := 100 - pods
	for _, le := range []string{"0.25", "0.5", "1", "2.5", "5", "10", "+Inf"} {
		if le == edge {
			count = 100
		}
		histogram[fmt.Sprintf(`pinner_decision_duration_seconds_bucket{route=%q,le=%q}`, route, le)] = fmt.Sprintf("0+%dx30", count)
	}
	return histogram
}

// alertCases have half an hour of series that must fire an alert at some time, and series that must never.
var alertCases = map[string]struct{ firing, silent []series }{
	"PinnerDown": {
		firing: []series{{`pinner_policy_info{instance="a"}`: "1x10 stale"}},
		silent: []series{
			{`pinner_policy_info{instance="a"}`: "1x10 stale", `pinner_policy_info{instance="b"}`: "1x30"},
			{`pinner_policy_info{instance="a"}`: "1x10 stale 1x20"},
		},
	},
	"PinnerNotInForce": {
		firing: []series{{`pinner_webhook_missing{configuration="a"}`: "0x10 1x20"}},
		silent: []series{{`pinner_webhook_missing{configuration="a"}`: "0x10 1 0x19"}},
	},
	"PinnerPodNeverJudged": {
		firing: []series{{"pinner_unjudged_pod_timestamp_seconds": "0x10 600x20"}, {"pinner_unjudged_pod_timestamp_seconds": "_x20 600x10"}},
		silent: []series{{"pinner_unjudged_pod_timestamp_seconds": "0x30"}, {"pinner_unjudged_pod_timestamp_seconds": "_x25 60x5"}},
	},
	"PinnerNoLeader": {
		firing: []series{{`pinner_leader{instance="a"}`: "1x10 0x20", `pinner_leader{instance="b"}`: "0x30"}},
		silent: []series{{`pinner_leader{instance="a"}`: "1x10 0x20", `pinner_leader{instance="b"}`: "0x12 1x18"}},
	},
	"PinnerDigestGone": {
		firing: []series{{`pinner_findings{finding="missing",namespace="a"}`: "_x20 1x10"}},
		silent: []series{{`pinner_findings{finding="moved",namespace="a"}`: "1x30"}},
	},
	"PinnerWouldBeDenied": {
		firing: []series{{`pinner_findings{finding="denied",namespace="a",instance="a"}`: "1x10 stale", `pinner_findings{finding="denied",namespace="a",instance="b"}`: "_x20 1x10"}},
		silent: []series{{`pinner_findings{finding="denied",namespace="a"}`: "1x5 stale"}},
	},
	"PinnerMixedBuilds": {
		firing: []series{{`pinner_findings{finding="mixed",namespace="a"}`: "1x30"}},
		silent: []series{{`pinner_findings{finding="mixed",namespace="a"}`: "1x5 stale"}},
	},
	"PinnerFollowStopped": {
		firing: []series{{`pinner_follow_stopped{namespace="a"}`: "1x30"}},
		silent: []series{{`pinner_follow_stopped{namespace="a"}`: "0x30"}},
	},
	"PinnerCooldownFailing": {
		firing: []series{{`pinner_sightings_failing`: "1x30"}},
		silent: []series{{`pinner_sightings_failing`: "0x27 1x3"}},
	},
	"PinnerOverloaded": {
		firing: []series{{`pinner_rejected_requests_total{code="429"}`: "0+5x30"}},
		silent: []series{
			{`pinner_rejected_requests_total{code="404"}`: "0+5x30"},
			{`pinner_rejected_requests_total{code="429"}`: "0x5 50x25"},
		},
	},
	"PinnerTurningCallersAway": {
		firing: []series{{`pinner_rejected_requests_total{code="403"}`: "0+1x30"}},
		silent: []series{{`pinner_rejected_requests_total{code="403"}`: "0x5 50x25"}},
	},
	"PinnerSlow": {
		firing: []series{podsThatWait("/mutate", 15, "2.5"), podsThatWait("/mutate", 11, "2.5"), podsThatWait("/mutate", 11, "+Inf")},
		silent: []series{podsThatWait("/mutate", 9, "10"), podsThatWait("/mutate", 100, "1"), podsThatWait("/v1/resolve", 100, "5")},
	},
	"PinnerRegistryFailing": {
		firing: []series{{`pinner_registry_failures_total{host="ghcr.io",reason="Unavailable"}`: "_x5 1+1x25"}},
		silent: []series{{`pinner_registry_failures_total{host="ghcr.io",reason="Unavailable"}`: "_x5 1 2 3x23"}},
	},
	"PinnerRegistryQuotaLow": {
		firing: []series{{
			`pinner_registry_quota_remaining{instance="a",host="docker.io"}`:           "30-2x14 0x15",
			`pinner_registry_requests_total{instance="a",host="docker.io",code="200"}`: "0+2x30",
		}},
		// The first replica's figure is old, as it has not asked since.
		silent: []series{{
			`pinner_registry_quota_remaining{instance="a",host="docker.io"}`:           "3x30",
			`pinner_registry_requests_total{instance="a",host="docker.io",code="200"}`: "97x30",
			`pinner_registry_quota_remaining{instance="b",host="docker.io"}`:           "100-2x30",
			`pinner_registry_requests_total{instance="b",host="docker.io",code="200"}`: "0+2x30",
		}},
	},
	"PinnerPinsSuspended": {
		firing: []series{{"pinner_revision_pins_suspended_total": "0x10 1x20"}},
		silent: []series{{"pinner_revision_pins_suspended_total": "7x10 0x20"}},
	},
	"PinnerReloadFailing": {
		firing: []series{{`pinner_reload_failing{instance="a",file="policy"}`: "0x10 1x20", `pinner_reload_failing{instance="b",file="policy"}`: "0x30"}},
		silent: []series{{`pinner_reload_failing{instance="a",file="policy"}`: "0x10 1 1 0x18"}},
	},
	"PinnerPolicySplit": {
		firing: []series{{`pinner_policy_info{instance="a",revision="old"}`: "1x30", `pinner_policy_info{instance="b",revision="new"}`: "1x30"}},
		// One replica takes up a new policy three minutes after the other.
		silent: []series{{
			`pinner_policy_info{instance="a",revision="old"}`: "1x4 stale",
			`pinner_policy_info{instance="a",revision="new"}`: "_x5 1x25",
			`pinner_policy_info{instance="b",revision="old"}`: "1x7 stale",
			`pinner_policy_info{instance="b",revision="new"}`: "_x8 1x22",
		}},
	},
	"PinnerCertificateExpiring": {
		firing: []series{{
			`pinner_certificate_expiry_timestamp_seconds{instance="a"}`: days(13),
			`pinner_certificate_expiry_timestamp_seconds{instance="b"}`: days(365),
		}},
		silent: []series{{"pinner_certificate_expiry_timestamp_seconds": days(15)}},
	},
	"PinnerRecordsDropped": {
		firing: []series{{"pinner_records_dropped_total": "0x10 1x20"}},
		silent: []series{{"pinner_records_dropped_total": "7x10 0x20"}},
	},
	"PinnerEvidenceNotStored": {
		firing: []series{{"pinner_evidence_write_failures_total": "0x10 1x20"}},
		silent: []series{{"pinner_evidence_write_failures_total": "7x10 0x20"}},
	},
	"PinnerPublicRootMissing": {
		firing: []series{{`pinner_public_root_missing{instance="a"}`: "1x30", `pinner_public_root_missing{instance="b"}`: "0x30"}},
		silent: []series{{"pinner_public_root_missing": "1 1 0x28"}},
	},
	"PinnerPublicRootStale": {
		firing: []series{{"pinner_public_root_age_seconds": days(3)}},
		silent: []series{{"pinner_public_root_age_seconds": days(1)}, {"pinner_public_root_age_seconds": "0x30"}},
	},
}

// days is a constant number of seconds. promtool's clock starts at 0.
func days(n int) string { return fmt.Sprintf("%dx30", n*24*60*60) }

// promtoolCase is a test in promtool's format, of whether an alert has fired.
func promtoolCase(t *testing.T, alert string, input series, fired int) string {
	t.Helper()
	type sample struct {
		Series string `json:"series"`
		Values string `json:"values"`
	}
	var samples []sample
	for name, values := range input {
		samples = append(samples, sample{name, values})
	}
	text, err := json.Marshal(samples)
	rig.Must(t, err)
	return fmt.Sprintf(`
  - name: %q
    interval: 1m
    input_series: %s
    promql_expr_test:
      - expr: max(max_over_time(ALERTS{alertname=%q, alertstate="firing"}[30m])) or vector(0)
        eval_time: 30m
        exp_samples: [{labels: "{}", value: %d}]`, fmt.Sprint(input), text, alert, fired)
}

func TestEachAlertFiresOnlyWhenItShould(t *testing.T) {
	t.Parallel()
	rendered := rig.Run(t, rig.Command(t.Context(), t, "helm", "template", "pinner", rig.Path("deploy/helm/pinner"),
		"--set", leastValues+",monitoring.alerts=true", "--show-only", "templates/monitoring.yaml")).OK(t)
	var prometheusRule struct{ Spec json.RawMessage }
	rig.Must(t, yaml.Unmarshal([]byte(rendered), &prometheusRule))
	var spec struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	rig.Must(t, json.Unmarshal(prometheusRule.Spec, &spec))
	equal(t, "alerts", len(spec.Groups[0].Rules), len(alertCases))

	var tests strings.Builder
	tests.WriteString("rule_files: [rules.json]\ntests:")
	for _, rule := range spec.Groups[0].Rules {
		cases := alertCases[rule.Alert]
		if len(cases.firing) == 0 || len(cases.silent) == 0 {
			t.Errorf("%s needs series that fire it, and series that do not", rule.Alert)
		}
		for _, input := range cases.firing {
			tests.WriteString(promtoolCase(t, rule.Alert, input, 1))
		}
		for _, input := range cases.silent {
			tests.WriteString(promtoolCase(t, rule.Alert, input, 0))
		}
	}
	dir := t.TempDir()
	rules := rig.WriteFile(t, dir, "rules.json", string(prometheusRule.Spec))
	rig.Run(t, rig.Command(t.Context(), t, "promtool", "check", "rules", "--lint-fatal", rules)).OK(t)
	rig.Run(t, rig.Command(t.Context(), t, "promtool", "test", "rules", rig.WriteFile(t, dir, "tests.yaml", tests.String()))).OK(t)
}
