package credentials_test

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

const password = "correct:horse"

func secret(name, key, password string) *corev1.Secret {
	auth := base64.StdEncoding.EncodeToString([]byte("user:" + password))
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: name},
		Type:       corev1.SecretTypeDockerConfigJson,
		Data:       map[string][]byte{corev1.DockerConfigJsonKey: fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, key, auth)},
	}
}

// private is a pinner with cluster access, and a registry whose app:1 needs a login.
type private struct {
	*servicetest.Pinner
	registry *registrytest.Registry
	cluster  *kubetest.Server
	pinned   string
}

func newPrivate(t *testing.T, options ...func(*service.Options)) private {
	t.Helper()
	f := private{registry: registrytest.New(t), cluster: kubetest.New(t)}
	f.pinned = f.registry.Pinned("app:1")
	f.registry.Private("app", "user", password)
	options = append(options, func(o *service.Options) { o.Cluster = f.cluster.Client })
	f.Pinner = servicetest.Start(t, servicetest.Allow(f.registry)+"revisionPins: {enabled: false}", options...)
	t.Cleanup(func() {
		if f.Close(); strings.Contains(f.Log.String()+f.Journal.String(), "horse") {
			t.Error("a password is in the log or the records")
		}
	})
	return f
}

func (f private) pod(secrets ...string) *corev1.Pod {
	pod := servicetest.Pod(f.registry.Image("app:1"))
	for _, name := range secrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	return pod
}

// requests are those for Secrets and service accounts.
func (f private) requests() []string {
	var requests []string
	for _, request := range f.cluster.Requests() {
		if strings.Contains(request, "/secrets/") || strings.Contains(request, "/serviceaccounts/") {
			requests = append(requests, request)
		}
	}
	return requests
}

func TestEverySecretIsTriedInTurn(t *testing.T) {
	f := newPrivate(t)
	f.cluster.Put(kube.Secrets, secret("wrong", f.registry.Host, "wrong horse"))
	f.cluster.Put(kube.Secrets, secret("right", f.registry.Host, password))
	pod := f.pod("absent", "wrong", "right")
	f.Admit(pod).MustRun(t, f.pinned)
	servicetest.AwaitEvent(t, f.cluster, `Pod/web PullSecretUnusable pull secret "absent" does not exist`)
	f.registry.Expect(t, registrytest.Counts{Pings: 1, Tokens: 2, Heads: 2}) // one to see whether the manifest is open
	if requests := f.requests(); len(requests) != 3 {
		t.Errorf("the API server got %q", requests)
	}

	for range 20 {
		f.Admit(pod).MustRun(t, f.pinned)
	}
	f.registry.Expect(t, registrytest.Counts{})
	if requests := f.requests(); requests != nil {
		t.Errorf("warm pods cost %q", requests)
	}
}

func TestTheNextSecretIsTriedAfterAnyError(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusInternalServerError} {
		f := newPrivate(t)
		f.cluster.Put(kube.Secrets, secret("old", f.registry.Host, "old horse"))
		f.cluster.Put(kube.Secrets, secret("new", f.registry.Host, password))
		f.registry.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
			_, given, _ := req.BasicAuth()
			return given == "old horse" && registrytest.Status(status)(w, req)
		})
		pod := f.pod("old", "new")
		for _, name := range []string{"b", "c", "d"} {
			f.registry.Push("app:" + name)
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name, Image: f.registry.Image("app:" + name)})
		}
		f.Admit(pod).MustRun(t, f.pinned)
	}
}

func TestA404ProvesNothingWhileASecretIsUnread(t *testing.T) {
	f := newPrivate(t)
	f.cluster.Fail(http.StatusServiceUnavailable)
	f.registry.Intercept(registrytest.OnManifests(registrytest.Status(http.StatusNotFound)))
	f.Admit(f.pod("login")).MustBeDenied(t, "Unavailable", `pull secret "login" could not be read`)
}

func TestAnotherNamespaceLearnsNothingFromTheCache(t *testing.T) {
	f := newPrivate(t)
	f.cluster.Put(kube.Secrets, secret("login", f.registry.Host, password))
	f.Admit(f.pod("login")).MustRun(t, f.pinned)
	f.registry.Counts()
	stranger := f.pod("login")
	stranger.Namespace = "other"
	f.Admit(stranger).MustBeDenied(t, "Unauthorized")
	f.registry.Expect(t, registrytest.Counts{Tokens: 1, Heads: 1})

	f.registry.Intercept(registrytest.Status(http.StatusServiceUnavailable))
	f.Advance(time.Minute)
	f.Admit(stranger).MustBeDenied(t, "Unavailable")
	f.Admit(f.pod("login")).MustRun(t, f.pinned).MustWarn(t, "stale")
}

func TestAnAnswerDoesNotTellWhichSecretsExist(t *testing.T) {
	f := newPrivate(t)
	f.cluster.Put(kube.Secrets, secret("wrong", f.registry.Host, "wrong horse"))
	f.cluster.Put(kube.Secrets, secret("elsewhere", "other.example", password))
	f.cluster.Put(kube.Secrets, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "opaque"}})
	answer := func(name string) string {
		a := f.Admit(f.pod(name)).MustBeDenied(t, "Unauthorized")
		return fmt.Sprint(a.Message, a.Warnings)
	}
	for _, name := range []string{"wrong", "elsewhere", "opaque"} {
		if got, want := answer(name), answer("absent"); got != want {
			t.Errorf("the Secret %s gets\n%s\nand a missing one\n%s", name, got, want)
		}
	}
	servicetest.AwaitEvent(t, f.cluster, "LoginRefused", `refused pull secret "wrong"`)
}

func TestNoSecretIsReadInAnExemptNamespace(t *testing.T) {
	f := newPrivate(t, func(o *service.Options) { o.Exempt = []string{servicetest.Namespace} })
	f.cluster.Put(kube.Secrets, secret("login", f.registry.Host, password))
	if f.Admit(f.pod("login")).MustBeDenied(t, "Unauthorized"); f.requests() != nil {
		t.Error("a Secret was read")
	}
}

func TestARotatedSecretIsPickedUpOnTheFirstRefusal(t *testing.T) {
	f := newPrivate(t)
	f.Admit(f.pod("login")).MustBeDenied(t, "Unauthorized")
	f.cluster.Put(kube.Secrets, secret("login", f.registry.Host, password))
	f.Admit(f.pod("login")).MustRun(t, f.pinned)

	f.registry.Private("app", "user", "new horse")
	f.cluster.Put(kube.Secrets, secret("login", f.registry.Host, "new horse"))
	want, pod := f.registry.Pinned("app:2"), f.pod("login")
	pod.Spec.Containers[0].Image = f.registry.Image("app:2")
	f.Admit(pod).MustRun(t, want)
}

func TestSecretFormats(t *testing.T) {
	for name, c := range map[string]struct {
		kind      corev1.SecretType
		key, data string
		denial    string
	}{
		"dockercfg":       {corev1.SecretTypeDockercfg, corev1.DockerConfigKey, `{"HOST":{"username":"user","password":"correct:horse"}}`, ""},
		"unpadded auth":   {corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, `{"auths":{"HOST":{"password":"x","auth":"` + base64.RawStdEncoding.EncodeToString([]byte("user:"+password)) + `"}}}`, ""},
		"opaque":          {corev1.SecretTypeOpaque, corev1.DockerConfigJsonKey, `{}`, "is not of type kubernetes.io/dockerconfigjson, so nodes ignore it"},
		"malformed":       {corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, `{"auths":{"HOST":{"auth":"horse!"}}}`, `pull secret "login" is malformed`},
		"too large":       {corev1.SecretTypeDockercfg, corev1.DockerConfigKey, strings.Repeat(" ", 300<<10), "has more than 256 KiB or 1000 keys"},
		"another host":    {corev1.SecretTypeDockercfg, corev1.DockerConfigKey, `{"other.example":{"username":"user","password":"correct:horse"}}`, "no pull secret has a key for"},
		"wrong password":  {corev1.SecretTypeDockercfg, corev1.DockerConfigKey, `{"HOST":{"username":"user","password":"horse"}}`, `refused pull secret "login" for app`},
		"a token ignored": {corev1.SecretTypeDockercfg, corev1.DockerConfigKey, `{"HOST":{"identitytoken":"horse"}}`, "wants a login"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newPrivate(t)
			s := secret("login", "", "")
			s.Type, s.Data = c.kind, map[string][]byte{c.key: []byte(strings.ReplaceAll(c.data, "HOST", f.registry.Host))}
			f.cluster.Put(kube.Secrets, s)
			if a := f.Admit(f.pod("login")); c.denial == "" {
				a.MustRun(t, f.pinned)
			} else {
				a.MustBeDenied(t, "Unauthorized")
				servicetest.AwaitEvent(t, f.cluster, c.denial)
			}
		})
	}
}

func TestATemplateUsesItsAccountsSecretsOnlyIfItListsNone(t *testing.T) {
	f := newPrivate(t)
	f.cluster.Put(kube.Secrets, secret("login", f.registry.Host, password))
	f.cluster.Put(kube.ServiceAccounts, &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "default"}, ImagePullSecrets: f.pod("login").Spec.ImagePullSecrets,
	})
	warnings := func(pod *corev1.Pod) string {
		d := &appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1"}, ObjectMeta: pod.ObjectMeta}
		d.Spec.Template.Spec = pod.Spec
		return strings.Join(f.Review("/validate", servicetest.Create(d)).Warnings, "\n")
	}
	if got := warnings(f.pod()); got != "" {
		t.Error(got)
	}
	if got := warnings(f.pod("other")); !strings.Contains(got, "Unauthorized") {
		t.Errorf("got %q", got)
	}
	f.Admit(f.pod()).MustBeDenied(t, "Unauthorized") // the kubelet reads only the pod's list
}

func TestAnUnreadableSecretIsALookupFailure(t *testing.T) {
	f := newPrivate(t)
	f.cluster.Put(kube.Secrets, secret("known", f.registry.Host, password))
	f.Admit(f.pod("known")).MustRun(t, f.pinned)
	f.cluster.Fail(http.StatusForbidden)
	f.Advance(2 * time.Minute)
	f.Admit(f.pod("known")).MustRun(t, f.pinned)
	f.Admit(f.pod("new")).MustBeDenied(t, "Unavailable", "the role in use lacks get on secrets")
}

func TestPullSecretsCanBeSwitchedOff(t *testing.T) {
	f := newPrivate(t, func(o *service.Options) { o.PullSecrets = false })
	f.cluster.Put(kube.Secrets, secret("login", f.registry.Host, password))
	f.Admit(f.pod("login")).MustBeDenied(t, "Unauthorized", "pinner runs without access to pull secrets")
	if requests := f.requests(); requests != nil {
		t.Errorf("the API server got %q", requests)
	}
}

func TestSecretNamesAreBoundedAndStayNames(t *testing.T) {
	f := newPrivate(t)
	names := []string{"../../other/secrets/login", "a?watch=true", strings.Repeat("a", 1<<20)}
	for i := range 1000 {
		names = append(names, fmt.Sprint("login-", i))
	}
	f.Admit(f.pod(names...)).MustBeDenied(t, "Unauthorized")
	servicetest.AwaitEvent(t, f.cluster, "only the first 64 pull secrets are read")
	servicetest.AwaitEvent(t, f.cluster, `"(too long a name)" does not exist`)
	requests := f.requests()
	slices.Sort(requests)
	if requests = slices.Compact(requests); len(requests) != credentials.MaxPullSecrets-3 {
		t.Errorf("the API server got %q", requests)
	}
}

func TestKeysMatchAsTheKubeletsDo(t *testing.T) {
	for _, c := range []struct {
		keys       string
		repo, want string
	}{
		{"reg.example https://reg.example http://reg.example/ https://reg.example/v1/", "reg.example/app", "0 1 2 3"},
		{"reg.example reg.example/team reg.example/team/app reg.example/other", "reg.example/team/app", "2 1 0"},
		{"reg.example/team https://reg.example/v2/team", "reg.example/team-evil/app", "0 1"},
		{"reg.example/app/ reg.example/a* https://reg.example/v2", "reg.example/app", ""},
		{"*.example *.*.example r*.example * example", "reg.example/app", "2 0"},
		{"*.example", "a.reg.example/app", ""},
		{"reg.example reg.example:443 reg.example:* reg.example:5000", "reg.example:5000/app", "3"},
		{"REG.example %zz [", "reg.example/app", ""},
		{"docker.io", "docker.io/library/nginx", "0"},
		{"https://docker.io/library", "docker.io/library/nginx", "0"},
		{"index.docker.io https://index.docker.io/v1/", "docker.io/acme/app", "0 1"},
		{"https://index.docker.io/v1/ docker.io/acme", "docker.io/acme/app", "1"},
		{"registry-1.docker.io registry.hub.docker.com *.docker.io index.docker.io/acme https://index.docker.io/v1", "docker.io/acme/app", ""},
		{"index.docker.io", "reg.example/app", ""},
	} {
		cluster := kubetest.New(t)
		pod := credentials.Pod{Namespace: servicetest.Namespace}
		for i, key := range strings.Fields(c.keys) {
			pod.PullSecrets = append(pod.PullSecrets, fmt.Sprint(i))
			cluster.Put(kube.Secrets, secret(fmt.Sprint(i), key, fmt.Sprint(i)))
		}
		finder := credentials.NewFinder(credentials.Options{Cluster: cluster.Client, Now: time.Now, Log: slog.New(slog.DiscardHandler)})
		host, path, _ := strings.Cut(c.repo, "/")
		var got []string
		for _, login := range finder.Keychain(pod, nil).Find(t.Context(), credentials.Repo{Host: host, Path: path}, time.Time{}).Logins {
			got = append(got, login.Auth().Password)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("keys %s for %s: got %q, want %q", c.keys, c.repo, got, c.want)
		}
	}
}
