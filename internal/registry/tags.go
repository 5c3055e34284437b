package registry

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/goccy/go-json/v2"

	"pinner.dev/pinner/internal/image"
)

// maxTagPages bounds the pages of one repository's tags.
const maxTagPages = 1000

// Tag gives a tag to the manifest that t names by its digest. Only pinner keep writes to a registry.
func (c *Client) Tag(ctx context.Context, t Target, caller Caller, tag string) *image.Problem {
	return c.inSession(ctx, t, caller, func(ctx context.Context, s *session) error {
		manifest, body, err := s.fetchManifest(ctx, t.Reference)
		if err != nil {
			return err
		}
		req, err := http.NewRequestWithContext(ctx, http.MethodPut, t.resource("manifests", tag).String(), bytes.NewReader(body))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", string(manifest.MediaType))
		return s.write(req, "push a tag to")
	})
}

// Untag deletes the tag that t names. It never deletes by digest, which would take the manifest and all its tags.
func (c *Client) Untag(ctx context.Context, t Target, caller Caller) *image.Problem {
	if isDigest(t.Reference) {
		return image.Problemf(image.InvalidReference, "%s is no tag", t.Reference)
	}
	return c.inSession(ctx, t, caller, func(ctx context.Context, s *session) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodDelete, t.resource("manifests", t.Reference).String(), nil)
		if err != nil {
			return err
		}
		return s.write(req, "delete a tag from")
	})
}

// Tags lists those of t's repository.
func (c *Client) Tags(ctx context.Context, t Target, caller Caller) (tags []string, problem *image.Problem) {
	problem = c.inSession(ctx, t, caller, func(ctx context.Context, s *session) error {
		tags = nil
		first := t.resource("tags", "list")
		for page, n := first, 0; page != nil; n++ {
			resp, err := s.get(ctx, page)
			if err != nil {
				return err
			}
			var list struct {
				Tags []string `json:"tags"`
			}
			err = json.UnmarshalRead(io.LimitReader(resp.Body, 4*MaxManifestSize), &list)
			discard(resp)
			var isLinkSound bool
			if page, isLinkSound = nextPage(first, page, resp.Header.Values("Link")); err != nil || !isLinkSound || n == maxTagPages {
				return fail(image.Unavailable, "registry %s gave no usable list of the tags of %s", t.Host, t.Path)
			}
			tags = append(tags, list.Tags...)
		}
		return nil
	})
	return tags, problem
}

func (c *Client) inSession(ctx context.Context, t Target, caller Caller, requests func(context.Context, *session) error) *image.Problem {
	return c.ask(ctx, t, caller, func(ctx context.Context) error {
		s, err := c.open(ctx, t, caller.Login)
		if err != nil {
			return err
		}
		return requests(ctx, s)
	})
}

// write follows no redirect, which could turn the request into a GET.
func (s *session) write(req *http.Request, action string) error {
	resp, err := s.RoundTrip(req)
	if err != nil {
		return err
	}
	defer discard(resp)
	switch status := resp.StatusCode; {
	case status/100 == 2:
		return nil
	case isRefusal(status):
		return fail(image.Unauthorized, "registry %s does not let %s %s %s; use a login with that right", s.target.Host, s.login, action, s.target.Path)
	default:
		return fail(image.Unavailable, "registry %s cannot %s %s: it answered HTTP %d", s.target.Host, action, s.target.Path, status)
	}
}
