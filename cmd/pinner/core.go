package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/policy/textfile"
	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/registry/credentials/cloud"
	"pinner.dev/pinner/internal/trust/publicroot"
)

// cliCacheSize holds every image of a run, whatever the policy gives the server.
const cliCacheSize = 1 << 20

type policyFlags struct {
	config []string
	allow  []string
	// tuf says where the root for keyless signers comes from, if the policy has no trustedRoot.
	tuf publicroot.Options
	// inCluster and labels stay empty in a command that lacks their flags.
	inCluster clusterPolicyFlag
	labels    judge.GivenLabels
}

func addPolicyFlags(cmd *cobra.Command) *policyFlags {
	var f policyFlags
	cmd.Flags().StringArrayVar(&f.config, "config", nil, "policy `file`, YAML or JSON, or a folder of them; several are merged")
	cmd.Flags().StringArrayVar(&f.allow, "allow", nil, "add `patterns` to the allow-list, such as ghcr.io/acme,docker.io/library")
	cmd.Flags().StringVar(&f.tuf.Mirror, "tuf-mirror", "", "`URL` of a mirror of Sigstore's TUF repository, for keyless signers")
	cmd.Flags().Func("tuf-root", "`file` with the first root.json of --tuf-mirror, if that is a repository of your own", func(path string) (err error) {
		f.tuf.Root, err = textfile.Read(path)
		return err
	})
	return &f
}

func (f *policyFlags) addNamespaceLabels(cmd *cobra.Command) {
	cmd.Flags().Func("namespace-labels", "the `labels` that the policy's selectors see on every namespace, such as tier=prod,team=shop", func(typed string) error {
		more, err := policy.ParseLabels(typed)
		f.labels = judge.GivenLabels(labels.Merge(policy.Labels(f.labels), more))
		return err
	})
}

func (f *policyFlags) given() bool {
	return f.config != nil || len(f.allow) > 0 || f.inCluster.name != ""
}

func (f *policyFlags) patterns() (image.Patterns, error) {
	patterns, err := image.ParsePatterns(f.allow...)
	if err != nil {
		return nil, fmt.Errorf("--allow: %w", err)
	}
	return patterns, nil
}

// load allows any registry if no flag gives a policy.
func (f *policyFlags) load(cmd *cobra.Command) (*policy.Policy, error) {
	if !f.given() {
		return policy.Personal(), nil
	}
	allow, err := f.patterns()
	if err != nil {
		return nil, err
	}
	file, err := f.file(cmd)
	if err != nil && !errors.Is(err, policy.ErrEmpty) {
		return nil, err
	}
	pol := policy.New(file, allow...)
	if f.inCluster.unusable != nil {
		pol = policy.Personal()
	}
	if f.inCluster.sets != nil && f.inCluster.name != "" {
		pol = f.inCluster.sets.Apply(pol)
	}
	return pol, pol.CheckAllowList()
}

// file lets a flag that was typed win over the other's variable.
func (f *policyFlags) file(cmd *cobra.Command) (policy.File, error) {
	if f.config != nil && f.inCluster.name != "" {
		config, inCluster := cmd.Flag("config"), cmd.Flag("cluster-policy")
		if typed(config) == typed(inCluster) {
			return policy.File{}, fmt.Errorf("give %s or %s, not both", origin(config), origin(inCluster))
		} else if typed(config) {
			f.inCluster.name = ""
		}
	}
	switch {
	case f.inCluster.name != "":
		return f.inCluster.load(cmd)
	case f.config != nil:
		return policy.Load(f.config...)
	}
	return policy.Defaults(), nil
}

// labelsIn reads each namespace at most once in a run.
func labelsIn(cluster *kube.Client) judge.Namespaces {
	return inventory.New(inventory.Options{Cluster: cluster, LabelsMaxAge: 24 * time.Hour, Log: slog.New(slog.DiscardHandler), Now: time.Now})
}

// coreOptions are those of the webhook's core, with the caller's Docker logins.
func (f *policyFlags) coreOptions(log io.Writer, pol *policy.Policy) core.Options {
	return core.Options{
		Registry:     registry.Options{Patient: true},
		CacheSize:    max(pol.Cache.Size, cliCacheSize),
		DockerConfig: credentials.DockerConfigPath(),
		Clouds:       cloud.All(),
		TUF:          f.tuf,
		Now:          time.Now,
		Log:          slog.New(slog.NewTextHandler(log, nil)),
	}
}

// newCore takes digests from a lock, if locks names one.
func (f *policyFlags) newCore(cmd *cobra.Command, pol *policy.Policy, locks *lockFlags) (*core.Core, error) {
	options := f.coreOptions(cmd.ErrOrStderr(), pol)
	switch {
	case f.labels != nil:
		options.Labels = f.labels
	case f.inCluster.name != "":
		cluster, err := f.inCluster.cluster.connect()
		if err != nil {
			return nil, err
		}
		options.Labels = labelsIn(cluster)
	}
	err := locks.apply(cmd, &options)
	return core.New(options), err
}
