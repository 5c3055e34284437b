package ruleset

import (
	"context"
	"fmt"
	"time"

	"github.com/goccy/go-json/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/policy"
)

// ChangeBans has change rewrite the list in the platform's set of bans, which is made if it is missing. It returns the version that has the result.
func ChangeBans(ctx context.Context, cluster *kube.Client, own string, change func([]policy.DeniedDigest) []policy.DeniedDigest) (version Version, _ error) {
	patience := wait.Backoff{Steps: 20, Duration: 10 * time.Millisecond, Jitter: 5}
	err := retry.RetryOnConflict(patience, func() error {
		o, err := kube.Get[Object](ctx, cluster, Resource, own, policy.BansName)
		if apierrors.IsNotFound(err) {
			// A role can limit a create to one name only if that is an apply. With no spec, it overwrites nobody's.
			o = &Object{TypeMeta: metav1.TypeMeta{APIVersion: Resource.APIVersion, Kind: "ImageRuleSet"}}
			o.Metadata.Namespace, o.Metadata.Name = own, policy.BansName
			o, err = kube.Apply(ctx, cluster, Resource, own, policy.BansName, o)
		}
		var spec struct {
			DeniedDigests []policy.DeniedDigest `json:"deniedDigests"`
		}
		if err != nil {
			return err
		} else if err := json.Unmarshal(o.Spec, &spec, json.MatchCaseInsensitiveNames(true)); o.Spec != nil && err != nil {
			return fmt.Errorf("the rule set %s/%s is broken; mend it with kubectl edit: %w", own, policy.BansName, err)
		}
		spec.DeniedDigests = change(spec.DeniedDigests)
		patch := new(Object)
		patch.Metadata.Namespace, patch.Metadata.Name, patch.Metadata.ResourceVersion = own, policy.BansName, o.Metadata.ResourceVersion
		patch.Spec, _ = json.Marshal(spec) // it has only strings
		if _, err := policy.ParseRuleSet(own, policy.BansName, true, patch.Spec); err != nil {
			return err
		}
		if o, err = kube.Merge(ctx, cluster, Resource, own, policy.BansName, patch); err == nil {
			version = o.Version()
		}
		return err
	})
	return version, err
}
