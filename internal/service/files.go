package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/service/reload"
	"pinner.dev/pinner/internal/service/server"
)

const (
	defaultPollInterval = 500 * time.Millisecond
	// policyFile is the policy's name in logs and metrics.
	policyFile = "policy"
)

// watchFiles applies every file once, and again whenever it changes.
func (s *Service) watchFiles(ctx context.Context) error {
	o := s.options
	switch {
	case (o.Cert == "") != (o.Key == ""):
		return errors.New("give both --cert and --key, or neither")
	case o.ClientCA != "" && !s.servesTLS():
		return errors.New("--client-ca needs TLS; give --cert and --key")
	case o.Config == nil:
		if err := s.enforce(ctx, policy.Defaults()); err != nil {
			return err
		}
	}
	return cmp.Or(
		s.followConfigMap(ctx),
		s.watch(ctx, "certificate", s.applyCertificate, o.Cert, o.Key),
		s.watch(ctx, "client-ca", s.applyClientCA, o.ClientCA),
		s.watch(ctx, "api-tokens", s.applyTokens, o.APITokenFile),
		s.watchPolicy(ctx),
	)
}

func (s *Service) watch(ctx context.Context, name string, apply func([][]byte) error, paths ...string) error {
	if paths[0] == "" {
		return nil
	}
	files, err := reload.Open(apply, s.options.PollInterval, paths...)
	return s.poll(ctx, name, paths, files, err)
}

func (s *Service) watchPolicy(ctx context.Context) error {
	paths := s.options.Config
	if paths == nil {
		return nil
	}
	apply := func(paths []string, contents [][]byte) error { return s.applyPolicy(ctx, paths, contents) }
	files, err := reload.OpenListed(apply, s.options.PollInterval, func() ([]string, error) { return policy.List(paths) })
	if err == nil {
		files.IsOutdated = func() bool { return s.applied.TrustHasChanged() || s.mounted.hasNews() }
	}
	return s.poll(ctx, policyFile, paths, files, err)
}

// poll keeps files in force, unless opening them has given err.
func (s *Service) poll(ctx context.Context, name string, paths []string, files *reload.Files, err error) error {
	if err != nil {
		return fmt.Errorf("%s %s: %w", name, strings.Join(paths, ", "), err)
	}
	s.recorder.Reloaded(name, true)
	s.background.Go(func() {
		for tick := time.Tick(s.options.PollInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			changed, err := files.Poll()
			switch {
			case err != nil:
				s.options.Log.Error("a changed file is refused; its old content stays in force", "file", name, "path", paths[0], "error", err)
				s.noteReload(name, err)
			case changed:
				s.options.Log.Info("reloaded", "file", name)
				s.noteReload(name, nil)
			}
		}
	})
	return nil
}

func (s *Service) applyPolicy(ctx context.Context, paths []string, contents [][]byte) error {
	var documents []policy.Document
	hasPolicy, isEmptied := map[string]bool{}, false
	for i, path := range paths {
		d := policy.Document{Path: path, Data: contents[i]}
		if path == s.options.Config[0] {
			d.Data = s.mounted.choose(d.Data)
		}
		documents, hasPolicy[path] = append(documents, d), !d.IsEmpty()
		isEmptied = isEmptied || s.hadPolicy[path] && !hasPolicy[path]
	}
	file, err := policy.Merge(documents...)
	switch {
	case err != nil && !errors.Is(err, policy.ErrEmpty):
		return err
	// An empty file is a policy to start with, or to stay with, but not to change to.
	case isEmptied && s.fromFiles.Load().Revision != policy.New(file, s.options.Allow...).Revision:
		return policy.ErrEmpty
	}
	if err = s.enforce(ctx, file); err == nil {
		s.hadPolicy = hasPolicy
	}
	return err
}

func (s *Service) applyTokens(contents [][]byte) error {
	tokens, err := server.ParseTokens(string(contents[0]))
	if err == nil {
		s.tokens.Store(&tokens)
	}
	return err
}
