package certs

import (
	"bytes"
	"context"
	"errors"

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

type webhookConfigs []*webhookConfig

// readConfigs leaves out one that does not exist: not yet, or because it has been deleted in an emergency.
func readConfigs(ctx context.Context, cluster *kube.Client, mutating, validating string) (configs webhookConfigs, allExist bool, _ error) {
	allExist = true
	for i, name := range []string{mutating, validating} {
		if name == "" {
			continue
		}
		resource := []kube.Resource{kube.MutatingWebhooks, kube.ValidatingWebhooks}[i]
		switch config, err := kube.Get[webhookConfig](ctx, cluster, resource, "", name); {
		case apierrors.IsNotFound(err):
			allExist = false
		case err != nil:
			return nil, false, err
		default:
			config.resource, configs = resource, append(configs, config)
		}
	}
	return configs, allExist, nil
}

// published is the first usable bundle.
func (cs webhookConfigs) published() []byte {
	for _, c := range cs {
		for _, webhook := range c.Webhooks {
			if _, err := Pool(webhook.ClientConfig.CABundle); err == nil {
				return webhook.ClientConfig.CABundle
			}
		}
	}
	return nil
}

// have reports whether every webhook has the given CAs: alone with bytes.Equal, or among others with bytes.Contains.
func (cs webhookConfigs) have(cas []byte, matches func(bundle, cas []byte) bool) bool {
	for _, c := range cs {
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
