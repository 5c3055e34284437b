package publicroot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/sigstore/sigstore-go/pkg/tuf"
	"github.com/theupdateframework/go-tuf/v2/metadata/fetcher"

	"pinner.dev/pinner/internal/record/version"
)

const (
	targetName   = "trusted_root.json"
	fetchTimeout = 30 * time.Second
)

// fetch asks TUF, and reads and writes no file.
func fetch(ctx context.Context, mirror string, anchor []byte) (*versionedRoot, error) {
	address, err := url.Parse(mirror)
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("the TUF mirror is not an https or http URL")
	}
	if versionOf(anchor) == 0 {
		return nil, errors.New("the TUF trust anchor is not a TUF root.json; a trusted_root.json belongs in the policy's trustedRoot")
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	login := address.User
	address.User = nil // go-tuf quotes URLs in its errors
	d := &downloader{files: fetcher.NewDefaultFetcher(), versionedRoot: versionedRoot{Anchor: anchor}}
	d.files.SetHTTPUserAgent(version.UserAgent())
	d.files.SetHTTPClient(httpClientFunc(func(req *http.Request) (*http.Response, error) {
		if password, _ := login.Password(); login != nil {
			req.SetBasicAuth(login.Username(), password)
		}
		return http.DefaultClient.Do(req.WithContext(ctx)) //nolint:gosec // the operator names the mirror
	}))
	// Even with its cache off, the client looks for files under CachePath.
	client, err := tuf.New(&tuf.Options{
		RepositoryBaseURL: strings.TrimRight(address.String(), "/"), Root: anchor, Fetcher: d,
		DisableLocalCache: true, CachePath: os.DevNull,
	})
	if err != nil {
		return nil, err
	}
	e := d.versionedRoot
	e.AnchorVersion = versionOf(e.Anchor)
	if e.TrustedRoot, err = client.GetTarget(targetName); err != nil {
		return nil, fmt.Errorf("TUF: %w", err)
	}
	return &e, e.parse()
}

type httpClientFunc func(*http.Request) (*http.Response, error)

func (d httpClientFunc) Do(req *http.Request) (*http.Response, error) { return d(req) }

// downloader notes the metadata that passes, which sigstore-go's client does not
// show. The notes hold only once the client has accepted it all.
type downloader struct {
	files         *fetcher.DefaultFetcher
	versionedRoot versionedRoot
}

func (d *downloader) DownloadFile(address string, maxLength int64, timeout time.Duration) ([]byte, error) {
	data, err := d.files.DownloadFile(address, maxLength, timeout)
	if err != nil {
		return nil, err
	}
	switch strings.TrimLeft(path.Base(address), "0123456789.") {
	case "root.json":
		d.versionedRoot.Anchor = data
	case "targets.json":
		d.versionedRoot.TargetsVersion = versionOf(data)
	}
	return data, nil
}

// versionOf is zero for anything but TUF metadata.
func versionOf(metadata []byte) int64 {
	var file struct {
		Signed struct {
			Version int64 `json:"version"`
		} `json:"signed"`
	}
	_ = json.Unmarshal(metadata, &file)
	return file.Signed.Version
}

// mirrorName is the mirror without a login.
func (s *Source) mirrorName() string {
	address, err := url.Parse(s.options.Mirror)
	if err != nil || address.Host == "" {
		return "the TUF mirror"
	}
	address.User = nil
	return address.String()
}
