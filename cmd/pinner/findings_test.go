package main

import (
	"net/http"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/files"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/verdict"
)

func reasonsOf(findings []verdict.Finding) (reasons []image.Reason) {
	for _, f := range findings {
		reasons = append(reasons, f.Reason)
	}
	return reasons
}

func TestEveryOutputGivesAllFindings(t *testing.T) {
	d := judges{t: t, server: servicetest.Start(t, "registries: {allow: [a.test]}")}
	c, want := imageCase{name: "web", namespace: "team", image: "b.test/app:latest"}, []image.Reason{image.RegistryNotAllowed, image.ForbiddenTag}

	refusal := d.server.Do(http.MethodPost, "/validate", servicetest.Encode(servicetest.Create(c.pod(c.image))))
	equal(t, "the refusal", strings.Join(anyReason.FindAllString(string(refusal.Body), 2), ""), "RegistryNotAllowed: ForbiddenTag: ")
	equal(t, "the resolve API", reasonsOf(d.resolve(c).Findings), want)
	recorded := d.server.Records()[1]
	equal(t, "the record", reasonsOf(recorded.Images[0].Findings), want)
	equal(t, "the record's reason", recorded.Reason, want[0])

	run := func(args ...string) string {
		return execute(t, append(args, "--config", d.server.PolicyFile, "-o", "json")...).Stdout
	}
	dir := d.templates([]imageCase{c})
	equal(t, "check", reasonsOf(decodeJSON[files.Report](t, run("check", dir)).Findings), want)
	equal(t, "pin", reasonsOf(decodeJSON[files.Plan](t, run("pin", dir)).Failures), want)
	scannedCluster(t).Put(kube.Resource{APIVersion: "apps/v1", Plural: "deployments"}, c.deployment())
	equal(t, "scan", reasonsOf(decodeJSON[audit.Report](t, run("scan", "--only", "denied")).Workloads[0].Findings), want)
}

func TestTheRecordNamesAWaiverAndItsRule(t *testing.T) {
	registry := registrytest.New(t)
	pinned := registry.Pinned("app:latest")
	server := servicetest.Start(t, servicetest.Allow(registry)+"exceptions: [{name: ticket, namespaces: [team], effect: Waive, waive: [ForbiddenTag]}]")
	server.Run(registry.Image("app:latest")).MustRun(t, pinned)
	equal(t, "waivers", server.Records()[1].Images[0].Waivers, []verdict.Waiver{{Exception: "ticket", Rule: "forbiddenTags"}})
}
