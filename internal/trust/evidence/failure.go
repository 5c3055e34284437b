package evidence

import (
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/image"
)

const warnEvery = time.Hour

// explain adds the next step to an error of the API server.
func (s *Store) explain(err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	details := status.ErrStatus.Details
	switch {
	case apierrors.IsNotFound(err) && details != nil && details.Kind == "namespaces":
		return fmt.Errorf("there is no namespace %s to keep evidence in; give pinner's own with --namespace", s.namespace)
	case apierrors.IsNotFound(err):
		return ErrNoCRD
	case apierrors.IsForbidden(err):
		return fmt.Errorf("pinner may not keep evidence in namespace %s; give it the Role that the chart has for %s, and check the namespace's quotas: %w", s.namespace, Resource.Plural, err)
	case apierrors.IsRequestEntityTooLargeError(err):
		return fmt.Errorf("%w: the cluster must take objects of 1.1 MiB; raise etcd's --max-request-bytes", ErrTooLarge)
	}
	return fmt.Errorf("the API server did not store the evidence: %w", err)
}

// noteFailure counts every failure, and logs one in each warnEvery.
func (s *Store) noteFailure(about subject, err error) {
	s.failedWrites.Add(1)
	if s.failureWarnings.AllowN(s.now(), 1) {
		s.log.Warn("evidence cannot be written; images are still verified, but if pinner restarts during a registry outage, verified revisions cannot start pods",
			"object", about.head, "repository", about.repository, "error", err)
	}
}

// notePastShare logs once in each warnEvery, apart from the failures, so that no team can hide those.
func (s *Store) notePastShare(team string, ref image.Ref, size int) {
	if s.shareWarnings.AllowN(s.now(), 1) {
		s.log.Warn("a team's evidence is not stored, since it is too large or the store is half full; its rules need the registry after a restart",
			"team", team, "repository", ref.Name(), "bytes", size, "maxBytes", MaxTeamContent)
	}
}
