package credentials

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
)

const (
	// ownTimeout allows for helpers that start an interpreter. A pod waits only
	// for part of its own deadline, and the next one finds the result.
	ownTimeout = 20 * time.Second
	// ownRest keeps pods with mistyped names from draining a cloud's quota.
	ownRest = 10 * time.Second
)

// Options name the sources of logins. Only Now and Log are required.
type Options struct {
	Cluster Cluster
	// DockerConfig is the path of a config.json, or of a file in its format.
	DockerConfig string
	Clouds       map[policy.Cloud]Cloud
	Now          func() time.Time
	Log          *slog.Logger
}

// Finder remembers what its sources say. It is safe for concurrent use.
type Finder struct {
	options  Options
	secrets  *memo[objectName, pullSecret]
	accounts *memo[objectName, []string]
	config   *memo[string, dockerConfig]
	helpers  *memo[helperQuery, Login]
	clouds   *memo[cloudQuery, Login]
}

// NewFinder returns a Finder.
func NewFinder(o Options) *Finder {
	f := &Finder{options: o}
	f.secrets = newMemo(o.Now, secretTimeout, 0, f.readSecret)
	f.secrets.size = func(s pullSecret) int { return s.size }
	f.accounts = newMemo(o.Now, secretTimeout, 0, f.readAccount)
	f.secrets.slots = newSlots(maxClusterReads, clusterReadsEach)
	f.accounts.slots = f.secrets.slots
	f.config = newMemo(o.Now, ownTimeout, 0, readDockerConfig)
	f.helpers = newMemo(o.Now, ownTimeout, ownRest, runHelper)
	f.helpers.slots = newSlots(maxHelperRuns, helperRunsEach)
	f.clouds = newMemo(o.Now, ownTimeout, ownRest, f.askCloud)
	return f
}

// Pod says where a pod's own logins are. ServiceAccount is set if that account's
// pull secrets stand in for the pod's.
type Pod struct {
	Namespace      string
	PullSecrets    []string
	ServiceAccount string
	Spellings      image.Spellings
	// Confide is nil if the caller may learn what Secrets there are.
	Confide Confide
}

// Confide takes what must not go into an answer: why a pull secret is of no use, or which login a registry has refused.
type Confide func(isRefusal bool, detail string)

// Keychain finds the logins for one pod.
type Keychain struct {
	finder *Finder
	pod    Pod
	clouds []policy.Cloud
}

// Keychain gives the pod's logins, and then pinner's own in the role of the node's.
func (f *Finder) Keychain(pod Pod, clouds []policy.Cloud) *Keychain {
	return &Keychain{finder: f, pod: pod, clouds: clouds}
}

func (k *Keychain) tenant() tenant { return tenant(k.pod.Namespace) }

// Find reads again any source that was read before since. It leaves half of
// ctx's time for the registry; if ctx has ended, it gives what is at hand.
func (k *Keychain) Find(ctx context.Context, repo Repo, since time.Time) Found {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	var found Found
	k.findInSecrets(ctx, repo, since, &found)
	k.findInDockerConfig(ctx, repo, since, &found)
	k.findInClouds(ctx, repo.Host, since, &found)
	return found
}

func (k *Keychain) findInSecrets(ctx context.Context, repo Repo, since time.Time, found *Found) {
	f, names := k.finder, k.pod.PullSecrets
	if f.options.Cluster == nil {
		if len(names) > 0 {
			found.Hint = "pinner runs without access to pull secrets"
		}
		return
	}
	if account := k.pod.ServiceAccount; account != "" {
		var err error
		if names, err = f.accounts.get(ctx, k.tenant(), nameOf(k.pod.Namespace, account), since); err != nil {
			found.missed("service account "+image.Quote(account), err)
		}
	}
	if len(names) > MaxPullSecrets {
		names = names[:MaxPullSecrets]
		found.Notes = append(found.Notes, fmt.Sprintf("only the first %d pull secrets are read", MaxPullSecrets))
	}
	var ring keyring
	var faults []string
	for i, secret := range k.readSecrets(ctx, names, since) {
		switch {
		case secret.err != nil:
			found.missed("pull secret "+image.Quote(names[i]), secret.err)
		case secret.value.note != "":
			faults = append(faults, secret.value.note)
		}
		ring = append(ring, secret.value.keyring...)
	}
	if found.Confide = k.pod.Confide; found.Confide == nil {
		found.Notes = append(found.Notes, faults...)
	} else if faults != nil {
		found.Confide(false, strings.Join(faults, "; "))
	}
	repo.Host = k.pod.Spellings.Host(repo.Host, repo.Path)
	found.add(ring.match(repo)...)
	if len(names) > 0 && len(found.Logins) == 0 {
		found.Hint = "no pull secret has a key for " + repo.Host + "/" + repo.Path
	}
}

func (k *Keychain) readSecrets(ctx context.Context, names []string, since time.Time) []reading[pullSecret] {
	if len(names) == 0 {
		return nil
	}
	secrets := make([]reading[pullSecret], len(names))
	var reads sync.WaitGroup
	for i, name := range names {
		read := func() {
			secrets[i].value, secrets[i].err = k.finder.secrets.get(ctx, k.tenant(), nameOf(k.pod.Namespace, name), since)
		}
		if ctx.Err() != nil { // nothing will be waited for
			read()
		} else {
			reads.Go(read)
		}
	}
	reads.Wait()
	return secrets
}

func (k *Keychain) findInDockerConfig(ctx context.Context, repo Repo, since time.Time, found *Found) {
	f := k.finder
	if f.options.DockerConfig == "" {
		return
	}
	config, err := f.config.get(ctx, "", f.options.DockerConfig, since)
	if err != nil {
		found.missed("the Docker config", err)
	}
	if helper := config.helperFor(repo.Host); helper != "" {
		// A host that the config names is not charged to the first pod that asks for
		// it, or others would wait for its login behind that namespace's backlog.
		asker := k.tenant()
		if _, named := config.helpers[repo.Host]; named {
			asker = tenant("host " + repo.Host)
		}
		login, err := f.helpers.get(ctx, asker, helperQuery{helper, repo.Host}, since)
		found.add(login)
		if err != nil {
			found.missed("the credential helper "+image.Quote(helper), err)
		}
	}
	found.add(config.keyring.match(repo)...)
}

func (f *Found) add(logins ...Login) {
	for _, login := range logins {
		if !login.IsAnonymous() && !slices.ContainsFunc(f.Logins, func(held Login) bool { return held.Fingerprint == login.Fingerprint }) {
			f.Logins = append(f.Logins, login)
		}
	}
}

func (f *Found) missed(source string, err error) {
	f.Notes = append(f.Notes, source+" could not be read: "+err.Error())
	f.Incomplete = f.Incomplete || !errors.Is(err, errNoHelper)
}
