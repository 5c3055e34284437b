package files

import (
	"io"
	"net/url"
	"path/filepath"

	"pinner.dev/pinner/internal/files/formats"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/record/version"
	"pinner.dev/pinner/internal/verdict"
)

// sarifLog is a log in SARIF 2.1.0, as code scanning tools take it.
type sarifLog struct {
	Schema  string      `json:"$schema"`
	Version string      `json:"version"`
	Runs    [1]sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name    string      `json:"name"`
			Version string      `json:"version"`
			Rules   []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Invocations [1]struct {
		ExecutionSuccessful bool                `json:"executionSuccessful"`
		Notifications       []sarifNotification `json:"toolExecutionNotifications"`
	} `json:"invocations"`
	Results []sarifResult `json:"results"`
}

type sarifNotification struct {
	Level   string    `json:"level"`
	Message sarifText `json:"message"`
}

type sarifRule struct {
	ID               image.Reason `json:"id"`
	ShortDescription sarifText    `json:"shortDescription"`
}

type sarifText struct {
	Text string `json:"text"`
}

type sarifResult struct {
	RuleID    image.Reason `json:"ruleId"`
	Level     string       `json:"level"`
	Message   sarifText    `json:"message"`
	Locations [1]struct {
		PhysicalLocation struct {
			ArtifactLocation struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	} `json:"locations"`
}

var sarifRules = []sarifRule{
	{image.InvalidReference, sarifText{"The image reference is malformed"}},
	{image.RegistryNotAllowed, sarifText{"The registry is not on the allow-list"}},
	{image.ForbiddenTag, sarifText{"The tag is forbidden"}},
	{image.NotPinned, sarifText{"The image has no digest"}},
	{image.MissingLabel, sarifText{"The pod lacks a required label"}},
	{image.NotFound, sarifText{"The registry has no such image"}},
	{image.Unauthorized, sarifText{"The registry refused access"}},
	{image.DeniedDigest, sarifText{"The policy denies the digest"}},
	{image.NotLocked, sarifText{"No lock lists the image with this digest"}},
	{image.Unverified, sarifText{"The image lacks a signature or an attestation"}},
	{image.TooNew, sarifText{"The tag's digest has not waited out the cooldown"}},
	{image.RuleFailed, sarifText{"The image's config or platforms break a rule"}},
	{image.StaleDigest, sarifText{"The digest is not that of the tag beside it"}},
	{image.RateLimited, sarifText{"The registry is limiting requests"}},
	{image.Unavailable, sarifText{"The registry gave no usable answer"}},
}

// CheckSARIF makes an error of what the webhook would deny, and a warning of the rest.
func CheckSARIF(w io.Writer, r Report) error {
	var run sarifRun
	run.Tool.Driver.Name, run.Tool.Driver.Version, run.Tool.Driver.Rules = "pinner", version.Get().Version, sarifRules
	invocation := &run.Invocations[0]
	invocation.ExecutionSuccessful = len(r.Errors) == 0
	for _, text := range r.Errors {
		invocation.Notifications = append(invocation.Notifications, sarifNotification{"error", sarifText{text}})
	}
	for _, skip := range r.Skipped {
		invocation.Notifications = append(invocation.Notifications, sarifNotification{"note", sarifText{describeSkip(skip)}})
	}
	for _, f := range r.Findings {
		result := sarifResult{RuleID: f.Reason, Level: "warning", Message: sarifText{f.Message}}
		if f.Action == verdict.Deny {
			result.Level = "error"
		}
		uri := url.URL{Path: filepath.ToSlash(filepath.Clean(f.File))}
		switch {
		case f.File == formats.Stdin:
			uri.Path = "stdin"
		case filepath.IsAbs(f.File):
			uri.Scheme = "file"
		}
		location := &result.Locations[0].PhysicalLocation
		location.ArtifactLocation.URI, location.Region.StartLine = uri.String(), max(f.Line, 1)
		run.Results = append(run.Results, result)
	}
	return output.JSON(w, sarifLog{Schema: "https://json.schemastore.org/sarif-2.1.0.json", Version: "2.1.0", Runs: [1]sarifRun{run}})
}
