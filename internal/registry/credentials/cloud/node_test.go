package cloud

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/registry/credentials"
	"pinner.dev/pinner/internal/service"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
)

// onCloud is a pinner with a cloud's identity, whose every lookup goes to one mock registry.
type onCloud struct {
	*servicetest.Pinner
	registry *registrytest.Registry
	host     string
}

// startOn also stores the pull secret "stale", with a password that the registry refuses.
func startOn(t *testing.T, name policy.Cloud, cloud credentials.Cloud, host string) onCloud {
	t.Helper()
	registry := registrytest.New(t, host)
	registry.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		_, password, _ := req.BasicAuth()
		return password == "stale" && registrytest.Status(http.StatusUnauthorized)(w, req)
	})
	cluster := kubetest.New(t)
	cluster.Put(kube.Secrets, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: servicetest.Namespace, Name: "stale"},
		Type:       corev1.SecretTypeDockercfg,
		Data:       map[string][]byte{corev1.DockerConfigKey: fmt.Appendf(nil, `{%q:{"username":"user","password":"stale"}}`, host)},
	})
	rules := fmt.Sprintf("revisionPins: {enabled: false}\ncredentials: {cloud: [%s]}\n"+
		"registries: {allow: [%[2]q], hosts: [{host: %[2]q, caFile: %[3]q}]}\n", name, host, registry.CAFile)
	pinner := servicetest.Start(t, rules, func(o *service.Options) {
		o.Cluster = cluster.Client
		o.Clouds = map[policy.Cloud]credentials.Cloud{name: cloud}
		o.Registry.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, registry.Host)
		}
	})
	return onCloud{pinner, registry, host}
}

// push returns the image, and what it is pinned to.
func (c onCloud) push(tag string) (image, pinned string) {
	image = c.host + "/" + tag
	return image, image + "@" + c.registry.Push(tag).String()
}

func withStaleSecret(image string) *corev1.Pod {
	pod := servicetest.Pod(image)
	pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "stale"}}
	return pod
}

func TestOnlyAKSTriesAnonymousAfterAWrongPassword(t *testing.T) {
	for _, c := range []struct {
		cloud    policy.Cloud
		host     string
		admitted bool
	}{
		{policy.Azure, acrRegistry, true},
		{policy.Azure, regionalACR, false},
		{policy.Azure, "reg.example", false},
		{policy.GCP, acrRegistry, false},
	} {
		t.Run(string(c.cloud)+" "+c.host, func(t *testing.T) {
			start := map[policy.Cloud]setUp{policy.Azure: newAzure, policy.GCP: newGKE}[c.cloud]
			w, cloud := start(t)
			w.handle(c.host+"/oauth2/exchange", answer(200, `{"refresh_token":"stale"}`))
			pinner := startOn(t, c.cloud, cloud, c.host)
			image, pinned := pinner.push("open:1")
			if !c.admitted {
				pinner.Admit(withStaleSecret(image)).MustBeDenied(t, "Unauthorized")
				return
			}
			pinner.Admit(withStaleSecret(image)).MustRun(t, pinned)
			private, _ := pinner.push("private:1")
			pinner.registry.Private("private", "user", "other")
			pinner.Admit(withStaleSecret(private)).MustBeDenied(t, "Unauthorized")
		})
	}
}

func TestRegionalEndpoints(t *testing.T) {
	w, cloud := newAzure(t)
	w.handle(regionalACR+"/oauth2/exchange", func(rw http.ResponseWriter, req *http.Request) {
		w.expectForm(req, "service", regionalACR)
		answer(200, `{"refresh_token":"`+acrPassword+`"}`)(rw, req)
	})
	pinner := startOn(t, policy.Azure, cloud, regionalACR)
	image, pinned := pinner.push("app:1")
	pinner.registry.Private("app", acrUser, acrPassword)
	pinner.Run(image).MustRun(t, pinned)

	_, cloud = newGKE(t)
	pinner = startOn(t, policy.GCP, cloud, "docker.me-central2.rep.pkg.dev")
	image, pinned = pinner.push("app:1")
	pinner.registry.Private("app", googleUser, googleToken)
	pinner.Run(image).MustRun(t, pinned)
}

const ecrPublicAPI = "api.ecr-public.us-east-1.amazonaws.com"

func TestECRPublic(t *testing.T) {
	w, cloud := newAWSAt(t, stsHost, ecrPublicAPI, "us-east-1")
	w.handle(ecrPublicAPI+"/", func(rw http.ResponseWriter, req *http.Request) {
		if signature := req.Header.Get("Authorization"); !strings.Contains(signature, "/us-east-1/ecr-public/") {
			t.Errorf("ECR Public got the signature %q", signature)
		}
		// The token is AWS:pass.
		answer(200, fmt.Sprintf(`{"authorizationData":{"authorizationToken":"QVdTOnBhc3M=","expiresAt":%d}}`, time.Now().Add(12*time.Hour).Unix()))(rw, req)
	})
	pinner := startOn(t, policy.AWS, cloud, "public.ecr.aws")
	image, pinned := pinner.push("app:1")
	pinner.registry.Private("app", "AWS", "pass") // only to show that the login is sent
	servicetest.Eventually(t, "the login to be used", func() bool { return pinner.Run(image).Allowed })
	w.expect(stsHost+"/", ecrPublicAPI+"/")

	// The login fails, and then the registry too: what the login learned still serves.
	w.handle(ecrPublicAPI+"/", answer(400, `{"__type":"AccessDeniedException"}`))
	pinner.Advance(59 * time.Minute)
	pinner.Run(image).MustRun(t, pinned)
	pinner.Advance(5 * time.Minute)
	pinner.registry.Intercept(registrytest.Status(http.StatusBadGateway))
	pinner.Run(image).MustRun(t, pinned).MustWarn(t, "stale")
}

func TestECRPublicNeedsNoPermission(t *testing.T) {
	w, cloud := newAWSAt(t, stsHost, ecrPublicAPI, "us-east-1")
	w.handle(ecrPublicAPI+"/", answer(400, `{"__type":"AccessDeniedException"}`))
	pinner := startOn(t, policy.AWS, cloud, "public.ecr.aws")
	image, pinned := pinner.push("app:1")
	if a := pinner.Run(image).MustRun(t, pinned); a.Warnings != nil {
		t.Error(a.Warnings)
	}
	pinner.Run("public.ecr.aws/app:typo").MustBeDenied(t, "NotFound")
	pinner.Admit(withStaleSecret(image)).MustBeDenied(t, "Unauthorized")
}

func TestMadeUpHostsCostTheCloudOneLogin(t *testing.T) {
	for name, c := range map[policy.Cloud]struct {
		start  setUp
		hosts  string
		routes []string
	}{
		policy.AWS: {newAWS, "%012d.dkr.ecr.eu-west-1.amazonaws.com", []string{stsHost + "/", ecrAPI + "/"}},
		policy.GCP: {newGKE, "region%d-docker.pkg.dev", []string{metadataPath}},
	} {
		t.Run(string(name), func(t *testing.T) {
			w, cloud := c.start(t)
			finder := credentials.NewFinder(credentials.Options{
				Clouds: map[policy.Cloud]credentials.Cloud{name: cloud}, Now: time.Now, Log: slog.New(slog.DiscardHandler),
			})
			keychain := finder.Keychain(credentials.Pod{}, []policy.Cloud{name})
			for i := range 50 {
				if found := keychain.Find(t.Context(), credentials.Repo{Host: fmt.Sprintf(c.hosts, i)}, time.Time{}); len(found.Logins) != 1 {
					t.Fatalf("got %+v", found)
				}
			}
			var routes []string
			for _, route := range c.routes {
				routes = append(routes, w.route(route))
			}
			w.expect(routes...)
		})
	}
}

func TestAWSLoginsShareOneSession(t *testing.T) {
	w, cloud := newAWS(t)
	mustLogin(t, cloud, ecrRegistry, "AWS", ecrPassword, time.Hour)
	mustLogin(t, cloud, ecrRegistry, "AWS", ecrPassword, time.Hour)
	w.expect(stsHost+"/", ecrAPI+"/", ecrAPI+"/")
}
