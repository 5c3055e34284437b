package audit

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/goccy/go-json/jsontext"
	"github.com/goccy/go-json/v2"
)

// ContentQuery asks where some packages, or else some vulnerabilities, run.
type ContentQuery struct {
	Packages        []Package
	Vulnerabilities []string
}

// IsSet reports whether anything is asked for.
func (q *ContentQuery) IsSet() bool { return len(q.Packages)+len(q.Vulnerabilities) > 0 }

// Package is a name, and a version unless any will do.
type Package struct{ Name, Version string }

// ParsePackage takes NAME or NAME@VERSION. A name may start with @, as npm's do.
func ParsePackage(typed string) Package {
	typed = strings.TrimSpace(typed)
	if at := strings.LastIndexByte(typed, '@'); at > 0 {
		return Package{typed[:at], typed[at+1:]}
	}
	return Package{Name: typed}
}

// matches also takes a version's later parts, so that 3.0 finds 3.0.7-r2 and not 3.01.
func (p Package) matches(name, version string) bool {
	if p.Version == "" || !strings.EqualFold(p.Name, name) {
		return strings.EqualFold(p.Name, name)
	}
	if _, plain, hasEpoch := strings.Cut(version, ":"); hasEpoch && !strings.Contains(p.Version, ":") {
		version = plain
	}
	rest, ok := strings.CutPrefix(strings.TrimPrefix(version, "v"), strings.TrimPrefix(p.Version, "v"))
	return ok && (rest == "" || !unicode.IsDigit(rune(rest[0])))
}

// component is a package of SPDX or of CycloneDX.
type component struct {
	Group       string      `json:"group"`
	Name        string      `json:"name"`
	Version     string      `json:"version"`
	VersionInfo string      `json:"versionInfo"`
	Components  []component `json:"components"`
}

// packagesIn reports false for an SBOM that it cannot read, or that lists nothing.
func (q *ContentQuery) packagesIn(predicate []byte) (found []string, isRead bool) {
	var sbom struct {
		Packages   []component `json:"packages"`
		Components []component `json:"components"`
	}
	var text string
	if bytes.HasPrefix(predicate, []byte(`"`)) && json.Unmarshal(predicate, &text) == nil { // as cosign's --type spdx has it
		predicate = []byte(text)
	}
	if json.Unmarshal(predicate, &sbom) != nil {
		return nil, false
	}
	all := slices.Concat(sbom.Packages, sbom.Components)
	for i := 0; i < len(all); i++ {
		c, version := all[i], cmp.Or(all[i].Version, all[i].VersionInfo)
		if all = append(all, c.Components...); slices.ContainsFunc(q.Packages, func(p Package) bool {
			return p.matches(c.Name, version) || c.Group != "" && (p.matches(c.Group+"/"+c.Name, version) || p.matches(c.Group+":"+c.Name, version)) ||
				p.matches(c.Name[strings.LastIndexByte(c.Name, ':')+1:], version)
		}) {
			found = append(found, c.Name+"@"+version)
		}
	}
	return found, len(all) > 0
}

// vulnerabilitiesIn reads Trivy's and Grype's JSON, SARIF, and in-toto's own list. It reports false for any other.
func (q *ContentQuery) vulnerabilitiesIn(predicate []byte, cleared []string) (found []string, isRead bool) {
	type identified struct {
		ID string `json:"id"`
	}
	var scan struct {
		Scanner struct {
			Result jsontext.Value `json:"result"`
		} `json:"scanner"`
	}
	var list []identified
	var result struct {
		SchemaVersion int
		Results       []struct {
			Vulnerabilities []struct{ VulnerabilityID string }
		}
		Matches []struct {
			Vulnerability identified   `json:"vulnerability"`
			Related       []identified `json:"relatedVulnerabilities"`
		} `json:"matches"`
		Runs []struct {
			Results []struct {
				RuleID string `json:"ruleId"`
			} `json:"results"`
		} `json:"runs"`
	}
	if json.Unmarshal(predicate, &scan) != nil || json.Unmarshal(scan.Scanner.Result, &list) != nil && json.Unmarshal(scan.Scanner.Result, &result) != nil {
		return nil, false
	}
	isRead = list != nil && !slices.Contains(list, identified{}) || result.SchemaVersion > 0 || result.Results != nil || result.Matches != nil || result.Runs != nil
	for _, target := range result.Results {
		for _, v := range target.Vulnerabilities {
			list = append(list, identified{v.VulnerabilityID})
		}
	}
	for _, match := range result.Matches {
		list = append(append(list, match.Vulnerability), match.Related...)
	}
	for _, run := range result.Runs {
		for _, one := range run.Results {
			list = append(list, identified{one.RuleID})
		}
	}
	for _, wanted := range q.Vulnerabilities {
		isIt := func(id string) bool {
			return strings.EqualFold(id, wanted) || strings.HasPrefix(strings.ToLower(id), strings.ToLower(wanted)+"-")
		} // Grype's SARIF appends the package
		if isListed := slices.ContainsFunc(list, func(v identified) bool { return isIt(v.ID) }); isListed && slices.ContainsFunc(cleared, isIt) {
			found = append(found, wanted+" (cleared by VEX)")
		} else if isListed {
			found = append(found, wanted)
		}
	}
	return found, isRead
}
