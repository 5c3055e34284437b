// Package kubeauth asks the API server whose a token is, and whether that user may read a namespace's locks.
package kubeauth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/image"
)

// Audience is the one that a token must be made for. A token for the API server
// is refused, so that nobody has a reason to send pinner one that it could reuse.
const Audience = "pinner.dev"

const (
	// An answer holds for this long, so a right that is withdrawn ends within a minute.
	grantTTL   = time.Minute
	refusalTTL = 5 * time.Second
	maxAnswers = 4096
	timeout    = 5 * time.Second
	// reviewsPerSecond is for each address and each user, so that a flood of made-up tokens locks nobody else out.
	reviewsPerSecond = 5
)

// Errors that callers may branch on.
var (
	ErrUnknown   = errors.New("the token is not known")
	ErrForbidden = errors.New("may not list imagelocks.pinner.dev")
	ErrBusy      = errors.New("too many new tokens are being reviewed; try again")
)

var (
	tokenReviews  = kube.Resource{APIVersion: "authentication.k8s.io/v1", Plural: "tokenreviews"}
	accessReviews = kube.Resource{APIVersion: "authorization.k8s.io/v1", Plural: "subjectaccessreviews"}
)

// User is the holder of one token.
type User struct {
	authenticationv1.UserInfo
	token [sha256.Size]byte
}

type question struct {
	token     [sha256.Size]byte
	namespace string
}

// Reviewer is safe for concurrent use.
type Reviewer struct {
	cluster *kube.Client
	paces   cache.Cache[string, *rate.Limiter]
	// users has nil for a token that is refused.
	users  cache.Cache[[sha256.Size]byte, *User]
	rights cache.Cache[question, bool]
}

// New makes no call.
func New(cluster *kube.Client, now func() time.Time) *Reviewer {
	return &Reviewer{
		cluster: cluster, paces: cache.New[string, *rate.Limiter](maxAnswers, now),
		users: cache.New[[sha256.Size]byte, *User](maxAnswers, now), rights: cache.New[question, bool](maxAnswers, now),
	}
}

func review[T any](ctx context.Context, r *Reviewer, asker string, resource kube.Resource, object *T) (*T, error) {
	pace, err := r.paces.Load(ctx, asker, func(context.Context) (*rate.Limiter, time.Duration, error) {
		return rate.NewLimiter(reviewsPerSecond, 10*reviewsPerSecond), time.Hour, nil
	})
	if err != nil || !pace.Value.Allow() {
		return nil, ErrBusy
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return kube.Create(ctx, r.cluster, resource, "", object)
}

// Authenticate gives ErrUnknown for a token that the API server does not vouch for.
func (r *Reviewer) Authenticate(ctx context.Context, token, callerAddress string) (*User, error) {
	sum := sha256.Sum256([]byte(token))
	entry, err := r.users.Load(ctx, sum, func(ctx context.Context) (*User, time.Duration, error) {
		answer, err := review(ctx, r, callerAddress, tokenReviews, &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{Audience}}})
		if err != nil || !answer.Status.Authenticated || !slices.Contains(answer.Status.Audiences, Audience) {
			return nil, refusalTTL, err
		}
		return &User{answer.Status.User, sum}, grantTTL, nil
	})
	if err == nil && entry.Value == nil {
		err = ErrUnknown
	}
	return entry.Value, err
}

// Authorize gives ErrForbidden unless the user may list the namespace's locks. With no namespace,
// a service account is asked about its own, and another user about all.
func (r *Reviewer) Authorize(ctx context.Context, user *User, namespace string) error {
	if account, ok := strings.CutPrefix(user.Username, "system:serviceaccount:"); ok && namespace == "" {
		namespace, _, _ = strings.Cut(account, ":")
	}
	entry, err := r.rights.Load(ctx, question{user.token, namespace}, func(ctx context.Context) (bool, time.Duration, error) {
		spec := authorizationv1.SubjectAccessReviewSpec{
			User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "list", Group: "pinner.dev", Resource: lock.Resource.Plural},
		}
		for key, values := range user.Extra {
			spec.Extra[key] = authorizationv1.ExtraValue(values)
		}
		answer, err := review(ctx, r, "user "+user.Username, accessReviews, &authorizationv1.SubjectAccessReview{Spec: spec})
		if err != nil || !answer.Status.Allowed {
			return false, refusalTTL, err
		}
		return true, grantTTL, nil
	})
	if err == nil && !entry.Value {
		err = fmt.Errorf("%s %w in the namespace %s; bind it to the role view there", image.Quote(user.Username), ErrForbidden, image.Quote(namespace))
	}
	return err
}
