package files

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"pinner.dev/pinner/internal/files/render"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/source"
)

// ChartFetcher gets a chart from where the user has allowed.
type ChartFetcher struct {
	Subject source.Subject
	// HasAllowList is false if the policy allows every registry only because none was given.
	HasAllowList bool
	// Repositories are the addresses of Helm repositories, and of OCI folders, that the user has named.
	Repositories []string
}

// Open takes a chart that the user has named: a folder, an archive, or oci://HOST/PATH:VERSION.
func (c ChartFetcher) Open(ctx context.Context, location string) (*render.Chart, error) {
	if !strings.HasPrefix(location, "oci://") {
		return render.Open(location)
	}
	repository, chart := path.Split(location)
	name, version, _ := strings.Cut(strings.Replace(chart, "@", ":", 1), ":")
	c.Repositories = []string{repository}
	return c.Fetch(ctx, render.Dependency{Repository: repository, Name: name, Version: version})
}

// Fetch downloads a chart.
func (c ChartFetcher) Fetch(ctx context.Context, d render.Dependency) (*render.Chart, error) {
	repository := strings.TrimSuffix(d.Repository, "/")
	isNamed := slices.ContainsFunc(c.Repositories, func(named string) bool { return strings.TrimSuffix(strings.TrimSpace(named), "/") == repository })
	folder, isOCI := strings.CutPrefix(repository, "oci://")
	address, err := url.Parse(repository)
	switch {
	case err != nil, address.Host == "", address.User != nil, address.RawQuery != "": // it may hold a password
		return nil, errors.New("its repository is no plain URL")
	case c.Subject.Offline:
		return nil, errors.New("nothing is fetched offline")
	case !isOCI && isNamed:
		return render.Pull(ctx, d)
	case !isOCI:
		return nil, fmt.Errorf("to fetch it, add --chart-repo %s", repository)
	}
	separator := ":"
	if strings.HasPrefix(d.Version, "sha256:") {
		separator = "@"
	}
	ref, problem := image.Parse(folder + "/" + d.Name + separator + strings.ReplaceAll(d.Version, "+", "_"))
	switch {
	case problem != nil, strings.HasSuffix(d.Version, ".x"):
		return nil, fmt.Errorf("%s is not one version of it", image.Quote(d.Version))
	case !isNamed && (!c.HasAllowList || !c.Subject.Rules.Allow.Match(ref)):
		return nil, fmt.Errorf("to fetch it, allow %s, or add --chart-repo %s", ref.Name(), repository)
	}
	archive, problem := c.Subject.ReadChart(ctx, ref)
	if problem != nil {
		return nil, errors.New(problem.Detail)
	}
	return render.Unpack(archive)
}
