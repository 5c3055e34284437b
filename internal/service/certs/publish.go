package certs

import (
	"bytes"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/kube"
)

// webhookConfig is all that pinner reads of a webhook configuration. Sent back as
// a strategic merge patch, it changes each caBundle and nothing else, and only if
// the version is still the one that was read.
type webhookConfig struct {
	Metadata struct {
		Name            string `json:"name"`
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Webhooks []struct {
		Name         string `json:"name"`
		ClientConfig struct {
			CABundle []byte `json:"caBundle"`
		} `json:"clientConfig"`
	} `json:"webhooks"`

	resource kube.Resource
}

// webhookConfigs has nil for one that does not exist: not yet, or because it has
// been deleted in an emergency.
type webhookConfigs []*webhookConfig

func readConfigs(ctx context.Context, cluster *kube.Client, mutating, validating string) (webhookConfigs, error) {
	var configs webhookConfigs
	for _, each := range []struct {
		resource kube.Resource
		name     string
	}{{kube.MutatingWebhooks, mutating}, {kube.ValidatingWebhooks, validating}} {
		if each.name == "" {
			continue
		}
		config, err := kube.Get[webhookConfig](ctx, cluster, each.resource, "", each.name)
		switch {
		case apierrors.IsNotFound(err):
			configs = append(configs, nil)
		case err != nil:
			return nil, err
		default:
			config.resource = each.resource
			configs = append(configs, config)
		}
	}
	return configs, nil
}

func (cs webhookConfigs) allExist() bool { return !slices.Contains(cs, nil) }

// published is the first usable bundle.
func (cs webhookConfigs) published() []byte {
	for _, c := range cs {
		if c != nil && len(c.Webhooks) > 0 {
			bundle := c.Webhooks[0].ClientConfig.CABundle
			if _, err := Pool(bundle); err == nil {
				return bundle
			}
		}
	}
	return nil
}

// have reports whether every webhook has the given CAs: alone with bytes.Equal, or among others with bytes.Contains.
func (cs webhookConfigs) have(cas []byte, matches func(bundle, cas []byte) bool) bool {
	for _, c := range cs {
		if c == nil {
			continue
		}
		for _, webhook := range c.Webhooks {
			if !matches(webhook.ClientConfig.CABundle, cas) {
				return false
			}
		}
	}
	return true
}

func (cs webhookConfigs) publish(ctx context.Context, cluster *kube.Client, bundle []byte) error {
	var errs []error
	for _, c := range cs {
		if !(webhookConfigs{c}).have(bundle, bytes.Equal) {
			for i := range c.Webhooks {
				c.Webhooks[i].ClientConfig.CABundle = bundle
			}
			errs = append(errs, kube.Patch(ctx, cluster, c.resource, "", c.Metadata.Name, types.StrategicMergePatchType, c))
		}
	}
	return errors.Join(errs...)
}
