groups:
  - name: pinner
    rules:
      - alert: PinnerDown
        expr: absent(pinner_policy_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No pinner replica is running, so pods are refused or go unpinned.
      - alert: PinnerNotInForce
        expr: max by (configuration) (pinner_webhook_missing) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.configuration }} is gone or sends no pods, so they are neither pinned nor judged."
      - alert: PinnerPodNeverJudged
        expr: time() - max(pinner_unjudged_pod_timestamp_seconds > 0) < 1200
        labels: {severity: warning}
        annotations:
          summary: A pod was created that pinner would have pinned or refused.
      - alert: PinnerNoLeader
        expr: max(pinner_leader) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica is watching the pins, so nothing is found or repaired.
      # A new leader takes one period to find these again, so each is held for longer than that.
      - alert: PinnerDigestGone
        expr: max by (namespace) (max_over_time(pinner_findings{finding="missing"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A registry no longer has a digest that is needed in {{ $labels.namespace }}.
      - alert: PinnerWouldBeDenied
        expr: max by (namespace) (max_over_time(pinner_findings{finding="denied"}[15m])) > 0
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: The next pods of a workload in {{ $labels.namespace }} break the policy.
      - alert: PinnerMixedBuilds
        expr: max by (namespace) (max_over_time(pinner_findings{finding="mixed"}[15m])) > 0
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: One revision in {{ $labels.namespace }} runs two builds.
      - alert: PinnerFollowStopped
        expr: max by (namespace) (max_over_time(pinner_follow_stopped[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A rollout has failed or was rolled back, so a workload in {{ $labels.namespace }} does not get its new build.
      - alert: PinnerCooldownFailing
        expr: max(pinner_sightings_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The cooldown's first sights cannot be read, so new revisions may be refused, or not held at all.
      - alert: PinnerOverloaded
        expr: sum(rate(pinner_rejected_requests_total{code="429"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: pinner is shedding requests.
      - alert: PinnerTurningCallersAway
        expr: sum(rate(pinner_rejected_requests_total{code="403"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Pods keep calling routes that are closed to them.
      - alert: PinnerSlow
        # The threshold must be the edge of a bucket. Between two edges, the quantile is a guess.
        expr: histogram_quantile(0.9, sum by (le) (rate(pinner_decision_duration_seconds_bucket{route="/mutate"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One pod in ten waits more than 1 s for pinner.
      - alert: PinnerRegistryFailing
        expr: sum by (host, reason) (rate(pinner_registry_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Lookups at {{ $labels.host }} fail with {{ $labels.reason }}.
      - alert: PinnerRegistryQuotaLow
        expr: min by (host) (pinner_registry_quota_remaining and on (instance, host) sum by (instance, host) (rate(pinner_registry_requests_total[15m])) > 0) < 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} has almost no quota left for pinner."
      - alert: PinnerPinsSuspended
        expr: sum(increase(pinner_revision_pins_suspended_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Pods were pinned without their revision pin, so a revision may run two digests.
      - alert: PinnerReloadFailing
        expr: max by (file) (pinner_reload_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.file }} cannot be reloaded, and a replica that restarts may not come up.
      - alert: PinnerPolicySplit
        expr: count(count by (revision) (pinner_policy_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The replicas enforce different policies.
      - alert: PinnerCertificateExpiring
        expr: min(pinner_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The serving certificate expires within 14 days.
      - alert: PinnerRecordsDropped
        expr: sum(increase(pinner_records_dropped_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Decisions went unrecorded.
      - alert: PinnerEvidenceNotStored
        expr: sum(increase(pinner_evidence_write_failures_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Signatures were not stored, so a restart during a registry outage would stop verified revisions.
      - alert: PinnerPublicRootMissing
        expr: max(pinner_public_root_missing) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: pinner has no trusted root for keyless signers, so their images cannot be verified.
      - alert: PinnerPublicRootStale
        expr: max(pinner_public_root_age_seconds) > 2 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The public trusted root has not been refreshed for two days.
