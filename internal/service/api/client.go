package api

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

const maxReplySize = 16 << 20

// Client resolves through a pinner's HTTP API.
type Client struct {
	base  *url.URL
	token string
	http  *http.Client
}

// NewClient takes the server's base URL, and a bearer token or "".
func NewClient(server, token string, client *http.Client) (*Client, error) {
	u, err := url.Parse(strings.TrimSpace(server))
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("the server must be a URL such as https://pinner.example:8444, with no login in it")
	}
	return &Client{base: u, token: token, http: client}, nil
}

// Resolve gives a Result for each image, in order, and sends them in batches of MaxBatch.
// An error means that the server could not be asked.
func (c *Client) Resolve(ctx context.Context, images []string, o Options) ([]Result, error) {
	results := make([]Result, 0, len(images))
	for chunk := range slices.Chunk(images, MaxBatch) {
		answered, err := c.post(ctx, Batch{Images: chunk, Options: o})
		if err != nil {
			return nil, fmt.Errorf("resolving through the server: %w", err)
		}
		results = append(results, answered...)
	}
	return results, nil
}

func (c *Client) post(ctx context.Context, batch Batch) ([]Result, error) {
	body, err := json.Marshal(batch, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	resp, err := c.send(ctx, http.MethodPost, "resolve", body)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var reply struct {
		Results
		Detail string `json:"detail"`
	}
	err = json.UnmarshalRead(io.LimitReader(resp.Body, maxReplySize), &reply)
	switch {
	case err == nil && reply.Detail != "":
		return nil, fmt.Errorf("HTTP %d: %s", resp.StatusCode, image.Quote(reply.Detail))
	case err != nil, !slices.EqualFunc(reply.Results.Results, batch.Images, Result.answers):
		return nil, fmt.Errorf("%s answered HTTP %d, and not as pinner's resolve API does", c.base.JoinPath("v1", "resolve"), resp.StatusCode)
	}
	return reply.Results.Results, nil
}

// Policy returns the server's policy. Keys that are newer than this build are left out.
func (c *Client) Policy(ctx context.Context) (policy.File, error) {
	resp, err := c.send(ctx, http.MethodGet, "policy", nil)
	if err != nil {
		return policy.File{}, fmt.Errorf("resolving through the server: %w", err)
	}
	defer resp.Body.Close()
	var reply Policy
	if json.UnmarshalRead(io.LimitReader(resp.Body, maxReplySize), &reply) != nil || reply.Revision == "" {
		return policy.File{}, fmt.Errorf("%w: %s answered HTTP %d", ErrNoPolicy, c.base.JoinPath("v1", "policy"), resp.StatusCode)
	}
	return reply.File, nil
}

// ErrNoPolicy means that the server answers, but does not show its policy.
var ErrNoPolicy = errors.New("the server's policy cannot be read")

func (c *Client) send(ctx context.Context, method, route string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.base.JoinPath("v1", route).String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return nil, fmt.Errorf("%w; give its CA with --server-ca", err)
	}
	if err == nil && resp.StatusCode == http.StatusUnauthorized {
		_ = resp.Body.Close()
		return nil, errors.New("HTTP 401; give one of its tokens, or a Kubernetes token for the audience pinner.dev, with --api-token-file")
	}
	return resp, err
}

// answers keeps a broken server's text out of users' files and terminals: a
// result may add a digest to the reference that was sent, and nothing else.
func (r Result) answers(written string) bool {
	text := string(r.Reason) + r.Message
	for _, f := range r.Findings {
		text += string(f.Reason) + f.Message
	}
	if isClean := !strings.ContainsFunc(text, unicode.IsControl); !isClean || r.Reason != "" {
		return isClean
	}
	ref, problem := image.Parse(written)
	return problem == nil && r.Digest.Validate() == nil && r.Pinned == ref.Pin(r.Digest).String()
}
