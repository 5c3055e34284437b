// Package policyreport publishes a scan's findings in the cluster, in the form that
// Policy Reporter and other dashboards read.
//
// Each workload with a finding or a failed check gets one report, which it owns, so the
// garbage collector removes the report with the workload. Publish compares those with
// the reports that pinner wrote before, and writes only what differs.
//
// A result is removed only when a scan has shown that it no longer holds. So an outage
// of a registry does not look like a cure.
package policyreport
