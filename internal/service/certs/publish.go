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
	for _, each := range []struct{ plural, name string }{{"mutatingwebhookconfigurations", mutating}, {"validatingwebhookconfigurations", validating}} {
		if each.name == "" {
			continue
		}
		resource := kube.Resource{APIVersion: "admissionregistration.k8s.io/v1", Plural: each.plural}
		config, err := kube.Get[webhookConfig](ctx, cluster, resource, "", each.name)
		switch {
		case apierrors.IsNotFound(err):
			configs = append(configs, nil)
		case err != nil:
			return nil, err
		default:
			config.resource = resource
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

func (cs webhookConfigs) trust(bundle []byte) bool {
	return !slices.ContainsFunc(cs, func(c *webhookConfig) bool { return c.lacks(bundle) })
}

// include reports whether every webhook has the given CAs, with or without others.
func (cs webhookConfigs) include(cas []byte) bool {
	for _, c := range cs {
		if c == nil {
			continue
		}
		for _, webhook := range c.Webhooks {
			if !bytes.Contains(webhook.ClientConfig.CABundle, bytes.TrimSpace(cas)) {
				return false
			}
		}
	}
	return true
}

func (c *webhookConfig) lacks(bundle []byte) bool {
	if c == nil {
		return false
	}
	for _, webhook := range c.Webhooks {
		if !bytes.Equal(webhook.ClientConfig.CABundle, bundle) {
			return true
		}
	}
	return false
}

func (cs webhookConfigs) publish(ctx context.Context, cluster *kube.Client, bundle []byte) error {
	var errs []error
	for _, c := range cs {
		if c.lacks(bundle) {
			for i := range c.Webhooks {
				c.Webhooks[i].ClientConfig.CABundle = bundle
			}
			errs = append(errs, kube.Patch(ctx, cluster, c.resource, "", c.Metadata.Name, types.StrategicMergePatchType, c))
		}
	}
	return errors.Join(errs...)
}
