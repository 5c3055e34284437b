package audit

import (
	"fmt"
	"testing"
)

func TestPackagesAndVulnerabilitiesAreFoundInEachForm(t *testing.T) {
	q := ContentQuery{Vulnerabilities: []string{"cve-2021-1"}}
	for _, typed := range []string{"OpenSSL@3.0", " log4j-core ", "@babel/core@7"} {
		q.Packages = append(q.Packages, ParsePackage(typed))
	}
	for sbom, want := range map[string]string{
		`{"packages": [{"name": "openssl", "versionInfo": "1:3.0.7-r2"}, {"name": "openssl", "versionInfo": "3.01"}]}`: "[openssl@1:3.0.7-r2] true",
		`"{\"packages\": [{\"name\": \"org.apache:log4j-core\"}]}"`:                                                    "[org.apache:log4j-core@] true",
		`{"components": [{"name": "app", "components": [{"group": "@babel", "name": "core", "version": "7.1"}]}]}`:     "[core@7.1] true",
		`{"packages": [{"name": "zlib"}]}`: "[] true",
		`{"packages": []}`:                 "[] false",
		`"SPDXVersion: SPDX-2.3"`:          "[] false",
	} {
		if got := fmt.Sprint(q.packagesIn([]byte(sbom))); got != want {
			t.Errorf("%s gives %s", sbom, got)
		}
	}
	for result, want := range map[string]string{
		`{"SchemaVersion": 2, "Results": [{"Vulnerabilities": [{"VulnerabilityID": "CVE-2021-1"}]}]}`:          "[cve-2021-1] true",
		`{"matches": [{"vulnerability": {"id": "GHSA-1"}, "relatedVulnerabilities": [{"id": "CVE-2021-1"}]}]}`: "[cve-2021-1] true",
		`{"runs": [{"results": [{"ruleId": "CVE-2021-1-openssl"}]}]}`:                                          "[cve-2021-1] true",
		`[{"id": "CVE-2021-1"}]`:  "[cve-2021-1] true",
		`[{"id": "CVE-2021-12"}]`: "[] true",
		`{"SchemaVersion": 2}`:    "[] true",
		`[{"Target": "app"}]`:     "[] false",
		`{"findings": []}`:        "[] false",
	} {
		if got := fmt.Sprint(q.vulnerabilitiesIn([]byte(`{"scanner": {"result": `+result+`}}`), nil)); got != want {
			t.Errorf("%s gives %s", result, got)
		}
	}
}
