package credentials

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/policy"
)

// slowCluster has every Secret and account, and takes 100 ms over each.
type slowCluster struct{}

func (slowCluster) Secret(context.Context, string, string) (*corev1.Secret, error) {
	time.Sleep(100 * time.Millisecond)
	data := []byte(`{"reg.example":{"username":"user","password":"password"}}`)
	return &corev1.Secret{Type: corev1.SecretTypeDockercfg, Data: map[string][]byte{corev1.DockerConfigKey: data}}, nil
}

func (slowCluster) ServiceAccount(context.Context, string, string) (*corev1.ServiceAccount, error) {
	time.Sleep(100 * time.Millisecond)
	return &corev1.ServiceAccount{ImagePullSecrets: []corev1.LocalObjectReference{{Name: "login"}}}, nil
}

func quietFinder(o Options) *Finder {
	o.Now = time.Now
	o.Log = slog.New(slog.DiscardHandler)
	return NewFinder(o)
}

func find(f *Finder, pod Pod, host string, since time.Time) Found {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return f.Keychain(pod, []policy.Cloud{policy.AWS}).Find(ctx, Repo{Host: host, Path: "app"}, since)
}

// mustFindIn runs on synctest's clock, so the time is exact.
func mustFindIn(t *testing.T, want time.Duration, f *Finder, pod Pod, host string) {
	t.Helper()
	synctest.Wait()
	began := time.Now()
	found := find(f, pod, host, time.Time{})
	if took := time.Since(began); len(found.Logins) != 1 || found.Incomplete || took != want {
		t.Errorf("got %+v after %s, want one login after %s", found, took, want)
	}
}

func TestOneNamespacesSecretsDelayNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := quietFinder(Options{Cluster: slowCluster{}})
		for i := range 20 {
			pod := Pod{Namespace: "a"}
			for j := range MaxPullSecrets {
				pod.PullSecrets = append(pod.PullSecrets, fmt.Sprintf("login-%d-%d", i, j))
			}
			go find(f, pod, "reg.example", time.Time{})
			go find(f, Pod{Namespace: "a", ServiceAccount: fmt.Sprint("account-", i)}, "reg.example", time.Time{})
		}
		mustFindIn(t, 200*time.Millisecond, f, Pod{Namespace: "b", ServiceAccount: "default"}, "reg.example")
		time.Sleep(time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if !f.secrets.slots.Take(ctx, "c", maxClusterReads) {
			t.Error("idle namespaces still hold slots")
		}
	})
}

func TestOneNamespacesHelperRunsDelayNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := quietFinder(Options{DockerConfig: "config.json"})
		f.config.read = func(context.Context, string) (dockerConfig, time.Duration, error) {
			return dockerConfig{store: "store", helpers: map[string]string{"named.example": "helper"}}, time.Hour, nil
		}
		f.helpers.read = func(context.Context, helperQuery) (Login, time.Duration, error) {
			time.Sleep(time.Second)
			return rotatingLogin("helper", authn.AuthConfig{Password: "password"}), helperTTL, nil
		}
		for i := range 100 {
			go find(f, Pod{Namespace: "a"}, fmt.Sprintf("made-up-%d.example", i), time.Time{})
		}
		mustFindIn(t, time.Second, f, Pod{Namespace: "b"}, "reg.example")
		go find(f, Pod{Namespace: "a"}, "named.example", time.Time{})
		mustFindIn(t, time.Second, f, Pod{Namespace: "b"}, "named.example")
		time.Sleep(time.Minute)
	})
}

// stallingCloud gives one login, and then hangs.
type stallingCloud struct{ asked bool }

func (*stallingCloud) Registry(host string) (CloudRegistry, bool) {
	return CloudRegistry{LoginHost: host}, true
}

func (c *stallingCloud) Login(ctx context.Context, _ string) (authn.AuthConfig, time.Duration, error) {
	if c.asked {
		<-ctx.Done()
		return authn.AuthConfig{}, 0, ctx.Err()
	}
	c.asked = true
	return authn.AuthConfig{Password: "password"}, time.Hour, nil
}

func TestOneNamespacesRefusalTakesNoLoginFromAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := quietFinder(Options{Clouds: map[policy.Cloud]Cloud{policy.AWS: &stallingCloud{}}})
		mustFindIn(t, 0, f, Pod{Namespace: "b"}, "reg.example")
		time.Sleep(time.Minute)
		go find(f, Pod{Namespace: "a"}, "reg.example", time.Now())
		mustFindIn(t, 0, f, Pod{Namespace: "b"}, "reg.example")
		time.Sleep(time.Minute)
		mustFindIn(t, oldCopyPatience, f, Pod{Namespace: "b"}, "reg.example")
		time.Sleep(time.Minute)
	})
}
