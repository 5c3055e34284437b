package evidence

import (
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.now().Sub(s.warnedAt) < warnEvery {
		return
	}
	s.warnedAt = s.now()
	s.log.Warn("evidence cannot be written; images are still verified, but if pinner restarts during a registry outage, verified revisions cannot start pods",
		"object", about.head, "repository", about.repository, "error", err)
}
