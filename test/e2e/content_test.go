//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/test/rig"
)

// withPackage is an image of one layer, in which syft finds a package of Alpine's.
func withPackage(t *testing.T, version string, config v1.Config) v1.Image {
	t.Helper()
	layer, err := crane.Layer(map[string][]byte{"lib/apk/db/installed": []byte("P:openssl\nV:" + version + "\nA:x86_64\n\n")})
	rig.Must(t, err)
	built, err := mutate.AppendLayers(empty.Image, layer)
	rig.Must(t, err)
	built, err = mutate.Config(built, config)
	rig.Must(t, err)
	return built
}

func forPlatforms(built v1.Image, architectures ...string) (index v1.ImageIndex) {
	index = empty.Index
	for _, architecture := range architectures {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: built, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}})
	}
	return index
}

func scanOf(result string, age time.Duration) string {
	return fmt.Sprintf(`{"scanner": {"uri": "pkg:generic/scanner", "result": %s}, "metadata": {"scanFinishedOn": %q}}`, result, time.Now().Add(-age).Format(time.RFC3339Nano))
}

func TestRulesOnContent(t *testing.T) {
	t.Parallel()
	const (
		trivyClean    = `{"SchemaVersion": 2, "Results": [{"Target": "app"}, {"Vulnerabilities": [{"VulnerabilityID": "CVE-2020-1", "Severity": "LOW"}]}]}`
		trivyCritical = `{"SchemaVersion": 2, "Results": [{"Vulnerabilities": [{"VulnerabilityID": "CVE-2021-44228", "Severity": "CRITICAL"}]}]}`
		grypeCritical = `{"matches": [{"vulnerability": {"id": "CVE-2021-44228", "severity": "Critical"}}]}`
	)
	f := startSignedFleet(t)
	registry, cosign, release := f.tools.registry, f.tools.cosign, f.tools.release
	config := v1.Config{User: "10001:0", Labels: map[string]string{"org.opencontainers.image.source": "https://git.example/app"}}
	good := withPackage(t, "3.0.7-r2", config)
	file, err := good.ConfigFile()
	rig.Must(t, err)
	manual := func(heading, repository string) string {
		return strings.ReplaceAll(blockUnder(t, "docs/content.md", heading, "yaml"), `["*"]`, fmt.Sprintf("[%q]", registry.Image(repository)))
	}
	f.policy += strings.TrimPrefix(manual("Scans", "trivy"), "verify:\n") +
		fmt.Sprintf("  - {images: [%q], attestations: [{type: %q, signedBy: [release], condition: %q}]}\n", registry.Image("grype"), policy.CosignScan, blockUnder(t, "docs/content.md", "Grype", "cel")) +
		strings.Replace(manual("Rules on the image", "ruled"), "sha256:BASE", file.RootFS.DiffIDs[0].String(), 1) + "cache: {ttl: 0s}\nwatch: {every: 1s}\n"
	f.setPolicy(f.policy)
	cli := func(args ...string) rig.Output {
		return rig.CLI(t, append(args, "--config", f.replicas[0].PolicyFile, "--kubeconfig", f.Kubeconfig)...)
	}
	running := map[string]string{}

	for scanner, reports := range map[string][2]string{"trivy": {trivyClean, trivyCritical}, "grype": {`{"matches": []}`, grypeCritical}} {
		signing := release
		signing.Legacy = scanner == "grype"
		pinned, cleared, unknown := registry.Push(scanner+":1"), registry.Push(scanner+":cleared"), registry.Push(scanner+":unknown")
		cosign.Attest(t, signing, pinned, "vuln", scanOf(reports[0], time.Hour))
		f.Apply(deployment(scanner, map[bool]string{true: pinned, false: tagOf(pinned)}[signing.Legacy], 1)).OK(t)
		allRun(t, awaitPods(t, f.Cluster, scanner, 1), pinned)
		cosign.Attest(t, signing, pinned, "vuln", scanOf(reports[1], 0))
		refused(t, f.Cluster, rig.Pod(pinned), "Unverified", "is false", "one that is older")
		allRun(t, f.rollout(t, "deployment", scanner, 2, "scale", "--replicas=2"), pinned)
		awaitEvent(t, f.Cluster, "WouldBeDenied", scanner, "still scales")
		running[scanner] = pinned

		cosign.Attest(t, signing, cleared, "vuln", scanOf(reports[1], 0))
		cosign.Attest(t, signing, cleared, "openvex", fmt.Sprintf(`{"timestamp": %q, "statements": [{"vulnerability": {"name": "CVE-2021-44228"}, "status": "not_affected"}]}`, time.Now().Format(time.RFC3339)))
		created(t, f.Cluster, rig.Pod(cleared))
		cosign.Attest(t, signing, unknown, "vuln", scanOf(`{"findings": []}`, 0))
		refused(t, f.Cluster, rig.Pod(unknown), "Unverified", "the condition fails")
	}
	old := registry.Push("trivy:old")
	cosign.Attest(t, release, old, "vuln", scanOf(trivyClean, 8*24*time.Hour))
	refused(t, f.Cluster, rig.Pod(old), "Unverified", "maxAge")
	contains(t, cli("images", "--vulnerability", "CVE-2021-44228").OK(t), "Deployment/trivy", "Deployment/grype")

	running["ruled"] = registry.Put("ruled:1", forPlatforms(good, "amd64", "arm64"))
	f.Apply(deployment("ruled", tagOf(running["ruled"]), 1)).OK(t)
	allRun(t, awaitPods(t, f.Cluster, "ruled", 1), running["ruled"])
	for rule, index := range map[string]v1.ImageIndex{
		"non-root": forPlatforms(withPackage(t, "3.0.7-r2", v1.Config{User: "0:0", Labels: config.Labels}), "arm64"), "has-arm64": forPlatforms(good, "amd64"),
		"has-source": forPlatforms(withPackage(t, "3.0.7-r2", v1.Config{User: "app"}), "arm64"), "approved-base": forPlatforms(withPackage(t, "1", config), "arm64"),
	} {
		pinned := registry.Put("ruled:"+rule, index)
		refused(t, f.Cluster, rig.Pod(tagOf(pinned)), "RuleFailed: "+rule+" wants")
		out := rig.CLI(t, "check", "--config", f.replicas[0].PolicyFile, rig.WriteFile(t, t.TempDir(), "app.yaml", deployment("app", pinned, 1)))
		equal(t, "check's findings", fmt.Sprint(out.Code, strings.Count(out.String(), "RuleFailed")), "1 1")
	}

	for name, c := range map[string]struct {
		version, format, kind string
		by                    rig.Signing
	}{
		"spdx": {"3.0.7-r2", "spdx-json", "spdxjson", release}, "cyclonedx": {"3.0.1-r0", "cyclonedx-json", "cyclonedx", release},
		"fixed": {"3.1.0-r0", "spdx-json", "spdxjson", release}, "forged": {"3.1.0-r0", "spdx-json", "spdxjson", f.tools.newKey(t)},
	} {
		pinned := registry.Put("signed:"+name, withPackage(t, c.version, v1.Config{User: name}))
		syft := rig.Command(t.Context(), t, "syft", "registry:"+tagOf(pinned), "--quiet", "-o", c.format)
		syft.Env = append(syft.Env, "SSL_CERT_FILE="+registry.CAFile, "SYFT_CHECK_FOR_APP_UPDATE=false")
		cosign.Attest(t, c.by, pinned, c.kind, rig.Run(t, syft).OK(t))
		cosign.Sign(t, release, pinned)
		f.Kubectl("run", name, "--image", pinned, "--labels", "sbom=yes").OK(t)
	}
	var list audit.ImageList
	out := cli("images", "--package", "openssl@3.0", "-l", "sbom=yes", "-o", "json")
	rig.Must(t, json.Unmarshal([]byte(out.Stdout), &list))
	summary := fmt.Sprint(out.Code)
	for _, use := range list.Images {
		summary += fmt.Sprint(" ", use.Name, use.Found)
	}
	for _, gap := range list.Unchecked {
		summary += " " + gap.Workload.Name + " " + gap.Message
	}
	equal(t, "the search", summary, "2 cyclonedx[openssl@3.0.1-r0] spdx[openssl@3.0.7-r2] forged unknown: it has no SBOM in SPDX or CycloneDX JSON by a trusted signer")

	registry.Kill()
	f.restart()
	for name, pinned := range running {
		allRun(t, f.rollout(t, "deployment", name, 3, "scale", "--replicas=3"), pinned)
	}
}
