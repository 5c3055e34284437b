//go:build e2e

package e2e

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/service/certs"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/test/rig"
)

// release is the chart, with its replicas run on loopback behind a Service.
type release struct {
	*fleet
	service *rig.Service
	values  string
}

func newRelease(t *testing.T) *release {
	t.Helper()
	r := &release{fleet: &fleet{Cluster: rig.StartCluster(t), registry: registrytest.New(t)}, service: rig.StartService(t)}
	r.values = fmt.Sprintf("webhooks: {url: 'https://%s'}\npolicy:\n  registries: {allow: [%[2]q], hosts: [{host: %[2]q, caFile: %[3]q}]}\n",
		r.service.Address, r.registry.Host, r.registry.CAFile)
	return r
}

// start launches two replicas at the same moment, and waits until a pod is pinned.
func (r *release) start(t *testing.T) {
	t.Helper()
	r.replicas = []*rig.Pinner{r.Replica(), r.Replica()}
	for _, replica := range r.replicas {
		replica.Launch()
	}
	r.service.Add(r.replicas...)
	r.awaitPinning(t)
}

func (r *release) awaitPinning(t *testing.T) {
	t.Helper()
	want := r.registry.Pinned("probe:1")
	rig.Eventually(t, func() error {
		if pod, err := r.CreatePod(rig.Pod(r.registry.Image("probe:1"))); err != nil || pod.Spec.Containers[0].Image != want {
			return errors.Join(errors.New("no pod is pinned"), err)
		}
		return nil
	})
}

func (r *release) secret(t *testing.T) map[string][]byte {
	t.Helper()
	secret, err := r.Client.Secret(t.Context(), rig.OwnNamespace, "pinner-tls")
	rig.Must(t, err)
	return secret.Data
}

// awaitServing waits until both replicas serve the Secret's certificate, and that
// is not the old one.
func (r *release) awaitServing(t *testing.T, old []byte) map[string][]byte {
	t.Helper()
	var data map[string][]byte
	rig.Eventually(t, func() error {
		data = r.secret(t)
		pair, err := tls.X509KeyPair(data["tls.crt"], data["tls.key"])
		rig.Must(t, err)
		roots, err := certs.Pool(data["signer.crt"])
		rig.Must(t, err)
		for _, replica := range r.replicas {
			conn, err := (&tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: "pinner.pinner-system.svc"}}).DialContext(t.Context(), "tcp", replica.Address)
			if err != nil {
				return err
			}
			served := conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
			if rig.Must(t, conn.Close()); !served.Equal(pair.Leaf) || bytes.Equal(data["tls.crt"], old) {
				return errors.New("a replica serves another certificate")
			}
		}
		return nil
	})
	return data
}

func TestTheChartRunsPinner(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	contains(t, r.Helm(r.values).OK(t), "Warn and Audit", "fail open", "enforce=true")
	r.StartControllers()
	r.ReportPodsReady()
	r.start(t)
	image, pinned := r.registry.Image("app:1"), r.registry.Pinned("app:1")

	t.Run("two replicas agree on one CA", func(t *testing.T) {
		data := r.awaitServing(t, nil)
		equal(t, "bundle", string(data["ca.crt"]), string(data["signer.crt"]))
		bundle := base64.StdEncoding.EncodeToString(data["ca.crt"])
		rig.Eventually(t, func() error {
			if r.Field("mutatingwebhookconfigurations,validatingwebhookconfigurations", ".items[*].webhooks[*].clientConfig.caBundle") != bundle+strings.Repeat(" "+bundle, 3) {
				return errors.New("a caBundle is missing")
			}
			return nil
		})
	})

	t.Run("a first install refuses nothing", func(t *testing.T) {
		out := r.Kubectl("run", "bad", "--image=nginx")
		contains(t, out.OK(t)+out.Stderr, "created", "Warning:", "RegistryNotAllowed")
		contains(t, r.Apply(deployment("bad", "nginx", 0)).Stderr, "Warning:", "RegistryNotAllowed")
	})

	t.Run("every feature works under its role", func(t *testing.T) {
		r.registry.Private("private", "user", "password")
		private := r.registry.Pinned("private:1")
		pullSecret(r.Cluster, "login", r.registry.Host, "password").OK(t)
		r.Kubectl("patch", "serviceaccount", "default", "-p", `{"imagePullSecrets":[{"name":"login"}]}`).OK(t)
		r.AddNode("one")
		kinds := []string{"ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController"}
		for _, kind := range kinds {
			out := r.Apply(workload(kind, strings.ToLower(kind), r.registry.Image("private:1"), ""))
			equal(t, "warnings", out.Stderr, "")
			allRun(t, awaitPods(t, r.Cluster, strings.ToLower(kind), 1), private)
		}
		r.awaitPins(t, "private:1", len(kinds))
		r.Kubectl("delete", "--cascade=orphan", "job/job").OK(t)
		r.awaitPins(t, "private:1", len(kinds)-1)

		r.registry.Intercept(registrytest.OnManifests(registrytest.Status(http.StatusTooManyRequests, "Retry-After", "0", "RateLimit-Remaining", "0;w=60")))
		r.Apply(deployment("late", r.registry.Image("late:1"), 1)).OK(t)
		awaitEvents(t, r.Cluster, "LookupFailed")
		r.registry.Intercept(nil)

		pod := "pod/" + created(t, r.Cluster, rig.Pod(image)).Name
		r.Kubectl("debug", pod, "--profile=general", "--image", image).OK(t)
		equal(t, "debugger", r.Field(pod, ".spec.ephemeralContainers[0].image"), pinned)
		for _, replica := range r.replicas {
			if log := rig.ReadFile(t, replica.LogFile); strings.Contains(log, "forbidden") || strings.Contains(log, `"ERROR"`) {
				t.Error(log)
			}
		}
	})

	t.Run("its role is no wider, and only it creates pins", func(t *testing.T) {
		for _, verb := range []string{"list secrets -A", "watch secrets -A", "update secrets", "list configmaps -n pinner-system", "get pods", "update imagepins", "patch mutatingwebhookconfigurations/other"} {
			out := r.Kubectl(append([]string{"auth", "can-i", "--as=system:serviceaccount:pinner-system:pinner"}, strings.Fields(verb)...)...)
			equal(t, verb, out.Stdout, "no\n")
		}
		forged := r.pins()[0]
		forged.Metadata.Name, forged.Metadata.ResourceVersion = "forged", ""
		_, err := kube.Create(t.Context(), r.Client, pin.Resource, rig.Namespace, &forged)
		contains(t, fmt.Sprint(err), "only pinner creates pins")
		r.Kubectl("create", "rolebinding", "dev", "--clusterrole=edit", "--user=dev").OK(t)
		for verb, want := range map[string]string{"list": "yes\n", "delete": "yes\n", "create": "no\n"} {
			equal(t, verb, r.Kubectl("auth", "can-i", "--as=dev", verb, "imagepins").Stdout, want)
		}
	})

	t.Run("the dashboard and the alerts use only what is exported", func(t *testing.T) {
		_, _ = rig.Get(t, http.DefaultClient, "http://"+r.replicas[0].OpsAddress+"/absent") // to have a rejection
		checkMonitoring(t, r.replicas[0].Metrics()+r.replicas[1].Metrics())
	})
}

func TestRotationAndUpgradeFailNoPod(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.values += "enforce: true\n"
	contains(t, r.Helm(r.values).OK(t), "Deny and Audit", "FAIL CLOSED")
	r.start(t)
	first := r.awaitServing(t, nil)
	want := r.registry.Pinned("app:1")
	stop := stream(t, r.Cluster, r.registry.Image("app:1"), want)

	r.Kubectl("-n", rig.OwnNamespace, "annotate", "secret/pinner-tls", "pinner.dev/rotate=certificate").OK(t)
	second := r.awaitServing(t, first["tls.crt"])
	equal(t, "the CA", string(second["signer.crt"]), string(first["signer.crt"]))
	r.Kubectl("-n", rig.OwnNamespace, "annotate", "secret/pinner-tls", "pinner.dev/rotate=ca").OK(t)
	third := r.awaitServing(t, second["tls.crt"])
	if bytes.Equal(third["signer.crt"], first["signer.crt"]) {
		t.Error("the CA is the same")
	}

	// This changes the webhooks, the policy and the pod, so the replicas are replaced.
	r.Helm(r.values, "--set", "webhooks.timeoutSeconds=9,policy.cache.ttl=1h,extraArgs={--debug}").OK(t)
	var leaving sync.WaitGroup
	for i, old := range slices.Clone(r.replicas) {
		r.replicas[i] = r.Replica()
		r.replicas[i].Launch()
		r.service.Add(r.replicas[i])
		leaving.Go(func() { equal(t, "exit code", old.Signal(syscall.SIGTERM), 0) })
	}
	leaving.Wait()
	equal(t, "the certificate after the upgrade", string(r.awaitServing(t, nil)["tls.crt"]), string(third["tls.crt"]))
	if served := r.replicas[0].Metric("pinner_decisions_total") + r.replicas[1].Metric("pinner_decisions_total"); served == 0 {
		t.Error("the new replicas served nothing")
	}
	t.Log(stop(), "pods")
}

func TestAnEmptiedSecretLosesNoCA(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.Helm(r.values).OK(t)
	r.start(t)
	first := r.awaitServing(t, nil)
	empty := func() {
		r.Kubectl("-n", rig.OwnNamespace, "patch", "secret/pinner-tls", "--type=merge", "-p", `{"data":null}`).OK(t)
	}

	empty()
	rig.Eventually(t, func() error {
		if !maps.EqualFunc(r.secret(t), first, bytes.Equal) {
			return errors.New("the running replicas have not written the Secret back")
		}
		return nil
	})

	// With these gone, the old CA is left in the webhook configurations alone.
	for _, replica := range r.replicas {
		replica.Kill()
	}
	empty()
	r.start(t)
	second := r.awaitServing(t, first["tls.crt"])
	equal(t, "bundle", string(second["ca.crt"]), string(first["signer.crt"])+string(second["signer.crt"]))
}

func TestTheChartTakesGivenSecrets(t *testing.T) {
	t.Parallel()
	r, given := newRelease(t), rig.NewCerts(t)
	r.CreateNamespace(rig.OwnNamespace)
	create := func(args ...string) {
		r.Kubectl(append([]string{"-n", rig.OwnNamespace, "create", "secret"}, args...)...).OK(t)
	}
	create("tls", "given", "--cert", given.File("tls.crt"), "--key", given.File("tls.key"))
	create("generic", "tokens", "--from-literal=tokens=open-sesame")
	create("docker-registry", "own", "--docker-server", r.registry.Host, "--docker-username=user", "--docker-password=password")
	r.registry.Private("probe", "user", "password")
	r.Helm(r.values+`
certificates: {mode: secret, secretName: given}
credentials: {readPullSecrets: false, dockerConfigSecret: own}
api: {tokenSecret: tokens}
networkPolicy: {enabled: true, admissionFrom: [{ipBlock: {cidr: 192.0.2.0/28}}]}
monitoring: {dashboard: true}`, "--set-file", "certificates.caBundle="+given.File("ca.crt")).OK(t)
	r.start(t)
	equal(t, "get secrets", r.Kubectl("auth", "can-i", "--as=system:serviceaccount:pinner-system:pinner", "get", "secrets").Stdout, "no\n")

	resolve := func(address string, flags ...string) rig.Output {
		return rig.CLI(t, append([]string{"resolve", "--server", "https://" + address, "--server-ca", given.File("ca.crt"), r.registry.Image("probe:1")}, flags...)...)
	}
	token := rig.WriteFile(t, t.TempDir(), "token", "open-sesame\n")
	contains(t, resolve(r.replicas[0].APIAddress, "--api-token-file", token).OK(t), "probe:1@sha256:")
	resolve(r.replicas[0].APIAddress).Refused(t, "401")
	resolve(r.replicas[0].Address, "--api-token-file", token).Refused(t, "404")
}

func TestAClusterSurvivesWithNoPinnerAlive(t *testing.T) {
	t.Parallel()
	c := rig.StartCluster(t)
	c.CreateNamespace(rig.OwnNamespace)
	c.CreateNamespace("storage")
	c.Kubectl("label", "namespace", rig.OwnNamespace, "pod-security.kubernetes.io/enforce=restricted").OK(t)
	c.Kubectl("-n", "kube-system", "create", "serviceaccount", "default").OK(t)
	old := rig.Pod("nginx")
	old.Finalizers = []string{"example.com/hold"}
	pod := "pod/" + created(t, c, old).Name
	c.Helm("{enforce: true, excludedNamespaces: [storage], policy: {registries: {allow: [registry.example]}}}").OK(t)
	rig.Eventually(t, func() error {
		if _, err := c.CreatePod(rig.Pod("registry.example/app:1")); err == nil || !strings.Contains(err.Error(), `failed calling webhook "pin.pinner.dev"`) {
			return errors.Join(errors.New("a pod is not refused"), err)
		}
		return nil
	})

	c.StartControllers()
	rig.Eventually(t, func() error {
		if own := rig.List[struct{}](c, kube.Pods, kube.Query{Namespace: rig.OwnNamespace}); len(own) != 2 {
			return fmt.Errorf("pinner has %d pods", len(own))
		}
		return nil
	})
	c.Kubectl("-n", "kube-system", "run", "dns", "--image=dns").OK(t)
	c.Kubectl("-n", "storage", "run", "driver", "--image=driver").OK(t)
	c.Kubectl("label", pod, "seen=yes").OK(t)
	c.Kubectl("patch", pod, "--type=json", "-p", `[{"op":"remove","path":"/metadata/finalizers"}]`).OK(t)
	c.Kubectl("set", "image", pod, "c0=nginx:1").Refused(t, "failed calling webhook")
	c.Kubectl("debug", pod, "--profile=general", "--image=busybox").Refused(t, "failed calling webhook")
	c.Apply(deployment("shop", "nginx", 0)).OK(t)
	mirror := `{"spec":{"nodeName":"one"},"metadata":{"annotations":{"kubernetes.io/config.mirror":"x"}}}`
	c.Kubectl("run", "forged", "--image=nginx", "--overrides", mirror).Refused(t, "failed calling webhook")
	c.Kubectl("run", "static", "--image=nginx", "--overrides", mirror, "--as=system:node:one", "--as-group=system:nodes", "--as-group=system:masters").OK(t)

	c.Tool("helm", "", "uninstall", "pinner", "-n", rig.OwnNamespace).OK(t)
	rig.Eventually(t, func() error { _, err := c.CreatePod(rig.Pod("nginx")); return err })

	// The rendered manifests apply too, and they fail open.
	c.Kubectl("apply", "-k", rig.Path("deploy")).OK(t)
	created(t, c, rig.Pod("nginx"))
}
