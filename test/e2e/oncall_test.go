//go:build e2e

package e2e

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/internal/verdict"
	"pinner.dev/pinner/test/rig"
)

// as runs commands as a user in a group, in a folder, with $BAD set.
func (w *watched) as(t *testing.T, user, dir, bad, commands string) rig.Output {
	t.Helper()
	config := strings.Replace(rig.ReadFile(t, w.Kubeconfig), "user: {token:", fmt.Sprintf("user: {as: %[1]s, as-groups: [%[1]s], token:", user), 1)
	cmd := rig.Command(t.Context(), t, "sh", "-ec", commands)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, "BAD="+bad, "HOME="+dir, "KUBECONFIG="+rig.WriteFile(t, t.TempDir(), "kubeconfig", config),
		"PATH="+strings.Join([]string{filepath.Dir(rig.Binary()), dir + "/bin", os.Getenv("PATH")}, string(os.PathListSeparator)))
	return rig.Run(t, cmd)
}

func ruleSet(namespace, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: pinner.dev/v1alpha1, kind: ImageRuleSet, metadata: {namespace: %s, name: %s}, spec: %s}", namespace, name, spec)
}

// startOnCall has an enforcing chart, and the users lead, dev and on-call with the roles that the manual names.
func startOnCall(t *testing.T) *watched {
	t.Helper()
	w := startWatched(t, "actions: [Deny]")
	shell(t, w.Cluster, commandsUnder(t, "docs/doctor.md", "The role")).OK(t)
	w.Kubectl("create", "role", "probe", "--verb=create", "--resource=pods").OK(t)
	for user, role := range map[string]string{"lead": "--clusterrole=admin", "dev": "--clusterrole=edit", "on-call": "--role=probe"} {
		w.Kubectl("create", "rolebinding", user, role, "--user="+user).OK(t)
	}
	rig.Eventually(t, func() error {
		if out := w.Kubectl("auth", "can-i", "--as=lead", "create", "imagerulesets"); out.Code != 0 {
			return errors.New(out.String())
		}
		return nil
	})
	return w
}

// withoutWebhooks does something that the validating webhooks would refuse.
func (w *watched) withoutWebhooks(t *testing.T, manifest string) {
	t.Helper()
	patch := `{"webhooks": [{"name": "rulesets.pinner.dev", "objectSelector": %s}]}`
	w.Kubectl("patch", "validatingwebhookconfiguration/pinner", "-p", fmt.Sprintf(patch, `{"matchLabels": {"no": "such"}}`)).OK(t)
	rig.Eventually(t, func() error {
		if out := w.Apply(manifest); out.Code != 0 {
			return errors.New(out.String())
		}
		return nil
	})
	w.Kubectl("patch", "validatingwebhookconfiguration/pinner", "-p", fmt.Sprintf(patch, "null")).OK(t)
}

// awaitDenial asks each replica itself until it refuses a pod with some words, or else admits it.
func (w *watched) awaitDenial(t *testing.T, namespace, image, words string) {
	t.Helper()
	pod := servicetest.Pod(image)
	pod.Namespace = namespace
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	for _, replica := range w.replicas {
		rig.Eventually(t, func() error {
			reply := send(t, client, replica, call{http.MethodPost, "/validate", servicetest.Encode(servicetest.Create(pod))})
			if !strings.Contains(reply, cmp.Or(words, `"allowed":true`)) {
				return errors.New(reply)
			}
			return nil
		})
	}
}

func TestRuleSets(t *testing.T) {
	t.Parallel()
	w, dir := startOnCall(t), t.TempDir()
	w.CreateNamespace("second")
	root := w.registry.Image("app:1@") + w.registry.PushConfigured("app:1", "{}").String()
	user := w.registry.Image("app:2@") + w.registry.PushConfigured("app:2", `{"config": {"User": "app"}}`).String()
	w.registry.Copy("app:2", "app:dev-1")
	manual := commandsUnder(t, "docs/rule-sets.md", "A team's own rules")
	w.as(t, "dev", dir, "", manual).Refused(t, "forbidden")
	contains(t, w.as(t, "lead", dir, "", manual).OK(t), "condition met", "CEL on image")
	inForce := func() {
		w.awaitDenial(t, "team", root, "hygiene/non-root wants")
		w.awaitDenial(t, "team", w.registry.Image("app:dev-1"), "ForbiddenTag")
		w.awaitDenial(t, "team", user, "")
		w.awaitDenial(t, "second", root, "")
	}
	inForce()

	key := fmt.Sprintf("{keys: [%q]}", sigstoretest.NewKey(t).PEM())
	w.Apply(ruleSet(rig.OwnNamespace, "signers", "{signers: {release: "+key+"}}")).OK(t)
	w.Kubectl("-n", rig.OwnNamespace, "wait", "--for=condition=Ready", "imageruleset/signers").OK(t)
	for spec, refusal := range map[string]string{
		`{deniedDigest: []}`:                                                               `unknown key "deniedDigest"`,
		`{registries: {allow: ["*"]}}`:                                                     "spec.registries: a team's set can only tighten",
		`{signers: {own: {keys: [/etc/key.pub]}}}`:                                         "spec.signers.own.keys[0]: a set cannot name a file",
		`{signers: {release: {issuer: a, subject: b}}}`:                                    "spec.signers.release: the platform has a signer",
		`{verify: [{images: ["*"], signedBy: [relaese]}]}`:                                 "spec.verify[0] names the signer relaese",
		`{verify: [{images: ["*"], signedBy: [release], signaturesIn: inside.example/x}]}`: "spec.verify[0].signaturesIn",
		`{imageRules: [{images: ["*"], condition: "image.usr == 1"}]}`:                     "spec.imageRules[0].condition: not valid CEL",
	} {
		w.Apply(ruleSet("team", "bad", spec)).Refused(t, refusal)
	}
	w.Apply(ruleSet(rig.OwnNamespace, "bans", "{exceptions: []}")).Refused(t, "holds only deniedDigests")
	w.Apply(ruleSet(rig.OwnNamespace, "bad", "{requireDigest: false}")).Refused(t, "spec.requireDigest: a set can only add")

	t.Run("edit in one namespace is enough for the cluster's policy", func(t *testing.T) {
		rig.WriteFile(t, dir, "app.yaml", deployment("app", root, 1))
		out := w.as(t, "dev", dir, "", "pinner check --cluster-policy -n team app.yaml")
		equal(t, "exit status", out.Code, 1)
		contains(t, out.String(), "hygiene/non-root wants")
		w.as(t, "dev", dir, "", "pinner scan --cluster-policy -n team --only denied --exit-zero").OK(t)
		w.as(t, "stranger", dir, "", "pinner check --cluster-policy app.yaml").Refused(t, "a namespace that you may edit")
	})

	t.Run("a broken one keeps its last good content, through a restart", func(t *testing.T) {
		w.withoutWebhooks(t, ruleSet("team", "hygiene", `{forbiddenTag: []}`))
		w.Kubectl("wait", "--for=jsonpath={.status.conditions[0].reason}=LastGoodInForce", "imageruleset/hygiene").OK(t)
		w.restart()
		inForce()
	})

	t.Run("the records rebuild a decision's policy", func(t *testing.T) {
		rig.Eventually(t, func() error {
			text := rig.ReadFile(t, w.replicas[0].Decisions)
			for _, cited := range regexp.MustCompile(`"ruleSets":\["(\w+)"\].*"ruleSet":"team/hygiene"`).FindAllStringSubmatch(text, 1) {
				if regexp.MustCompile(`"kind":"ruleSet".*"revision":"` + cited[1] + `".*"spec":.*non-root`).MatchString(text) {
					return nil
				}
			}
			return errors.New("no decision cites a recorded set")
		})
	})

	w.Kubectl("delete", "crd/imagerulesets.pinner.dev").OK(t)
	w.awaitDenial(t, "team", root, "")
}

func TestOnCall(t *testing.T) {
	t.Parallel()
	began, w, dir := time.Now(), startOnCall(t), t.TempDir()
	onCall := func(bad, commands string) rig.Output { return w.as(t, "on-call", dir, bad, commands) }
	tag := w.registry.Image("shop:1")
	index, children := w.registry.PushPlatforms("shop:1", "amd64", "arm64")
	bad := tag + "@" + index.String()
	w.Apply(deployment("shop", tag, 1)).OK(t)
	allRun(t, awaitPods(t, w.Cluster, "shop", 1), bad)
	w.withoutWebhooks(t, ruleSet(rig.OwnNamespace, "another", `{verify: [{images: ["*"], signedBy: [relaese]}]}`))
	shell(t, w.Cluster, "pinner backstop --cluster-policy | kubectl apply -f -").OK(t)

	t.Run("ban", func(t *testing.T) {
		start, policy := time.Now(), w.Kubectl("-n", rig.OwnNamespace, "get", "configmap/pinner", "-o", `jsonpath={.data.policy\.yaml}`).OK(t)
		out := onCall(index.String(), commandsUnder(t, "docs/bad-build.md", "1. Ban it"))
		t.Log("the whole command took", time.Since(start))
		contains(t, out.OK(t), "banned "+children[0].String(), "In force on 2 replicas", "pinner refresh -n team deployment/shop")
		contains(t, out.Stderr, "the backstop is now out of date")
		for range 4 {
			refused(t, w.Cluster, rig.Pod(w.registry.Image("shop@")+children[1].String()), "DeniedDigest", "CVE-2026-1234")
		}
		good := w.registry.Pinned("shop:1")
		allRun(t, w.rollout(t, "deployment", "shop", 1, "rollout", "restart"), good)
		contains(t, onCall(index.String(), commandsUnder(t, "docs/bad-build.md", "2. See where it runs")).OK(t), "Deployment/shop")
		contains(t, onCall(bad, `pinner ban "$BAD" --reason again`).OK(t), "A rollback to these revisions", "ReplicaSet/shop-")
		contains(t, onCall(index.String(), `pinner unban "$BAD"`).OK(t), "unbanned "+children[1].String())
		created(t, w.Cluster, rig.Pod(w.registry.Image("shop@")+children[1].String()))
		equal(t, "a second unban", onCall(bad, `pinner unban "$BAD"`).Code, 1)

		w.registry.Intercept(registrytest.Status(http.StatusBadGateway))
		out = onCall(bad, `pinner ban "$BAD" `+tag+` --reason outage`)
		w.registry.Intercept(nil)
		equal(t, "exit status in an outage", out.Code, 2)
		contains(t, out.String(), "banned "+index.String(), "its children are NOT banned", tag+" is NOT banned")
		refused(t, w.Cluster, rig.Pod(bad), "DeniedDigest", "outage")
		onCall("", "kubectl -n pinner-system delete imageruleset/another").Refused(t, "forbidden")

		w.Kubectl("-n", rig.OwnNamespace, "patch", "configmap/pinner", "-p", `{"data": {"policy.yaml": "verify: [{images: ['*'], signedBy: [relaese]}]"}}`).OK(t)
		out = onCall(children[0].String(), `pinner ban "$BAD" --reason typo; pinner doctor`)
		contains(t, out.String(), "In force on 2 replicas", "going on without the chart's policy", "relaese")
		w.Kubectl("-n", rig.OwnNamespace, "patch", "configmap/pinner", "-p", fmt.Sprintf(`{"data": {"policy.yaml": %q}}`, policy)).OK(t)
	})

	t.Run("kubectl pinner", func(t *testing.T) {
		rig.Must(t, os.Mkdir(filepath.Join(dir, "bin"), 0o755))
		contains(t, onCall("", strings.Replace(commandsUnder(t, "docs/doctor.md", "As a kubectl plugin"), "/web", "/shop", 1)).OK(t), "from the pin of ReplicaSet/")
		contains(t, onCall("", `kubectl __complete pinner why ""; kubectl __complete pinner scan -n ""; kubectl pinner --help`).OK(t), "deployment/shop\n", "pinner-system\n", "kubectl pinner [command]")
	})

	t.Run("history", func(t *testing.T) {
		w.killLeader(t)
		w.Kubectl("delete", "deployment/shop").OK(t)
		manual := strings.NewReplacer("2026-10-01", began.Format(time.RFC3339), "2026-12-31", began.AddDate(0, 0, 1).Format(time.DateOnly), "\n", " || [ $? = 1 ]\n").
			Replace(commandsUnder(t, "docs/history.md", "What ran last quarter?"))
		rig.Eventually(t, func() error {
			for i, replica := range w.replicas {
				rig.WriteFile(t, dir, fmt.Sprint("records/", i), rig.ReadFile(t, replica.Decisions))
			}
			out := w.as(t, "auditor", dir, "", "gzip -kf records/0\n"+manual).OK(t)
			if len(regexp.MustCompile(`Deployment/shop .* stopped`).FindAllString(out, -1)) != 2 || !strings.Contains(out, "DeniedDigest") || !strings.Contains(out, "pinner was not watching") {
				return errors.New(out)
			}
			return nil
		})
		contains(t, rig.ReadFile(t, filepath.Join(dir, "history.html")), index.String())
	})
}

func TestDoctorNamesEachFault(t *testing.T) {
	t.Parallel()
	w, dir := startOnCall(t), t.TempDir()
	w.registry.Push("shop:1")
	w.Apply(deployment("shop", w.registry.Image("shop:1"), 1)).OK(t)
	manual := commandsUnder(t, "docs/doctor.md", "Is pinner in force?")
	says := func(code int, line string) {
		t.Helper()
		rig.Eventually(t, func() error {
			if out := w.as(t, "on-call", dir, "", manual); out.Code != code || !regexp.MustCompile(`(?m)^`+strings.ReplaceAll(line, " ", " +")).MatchString(out.Stdout) {
				return fmt.Errorf("want %q, got %s", line, out)
			}
			time.Sleep(100 * time.Millisecond)
			return nil
		})
	}
	says(0, "ok registry .* has answered")
	contains(t, w.as(t, "on-call", dir, "", "pinner doctor -o json").OK(t), `"check": "reached"`, "kube-system, pinner-system")
	w.Kubectl("create", "rolebinding", "dev", "-n", rig.OwnNamespace, "--role=pinner-policy-reader", "--user=dev").OK(t)
	equal(t, "with too few rights", w.as(t, "dev", dir, "", manual).Code, 2)

	// Each fault adds to those before it.
	for i := range 3 {
		name := fmt.Sprint("older-", i)
		w.Kubectl("-n", rig.OwnNamespace, "run", name, "--image=registry.example/pinner:1", "--labels=app.kubernetes.io/name=pinner", "--overrides", `{"spec": {"serviceAccountName": "pinner", "schedulerName": "none"}}`).OK(t)
		w.Kubectl("-n", rig.OwnNamespace, "patch", "pod", name, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`).OK(t)
	}
	says(1, "fault replicas 1 of pinner's ready pods do not say")
	w.registry.Private("shop", "user", "password")
	says(1, "fault registry .*team/Deployment/shop.*login")
	w.withoutWebhooks(t, ruleSet("team", "broken", "{verify: [{}]}"))
	says(1, "fault rule sets team/broken")
	shell(t, w.Cluster, "pinner backstop --allow '*,127.0.0.1:*' | kubectl apply -f -").OK(t)
	says(1, "fault backstop")
	w.Kubectl("delete", "crd/imageevidences.pinner.dev").OK(t)
	says(1, "fault CRDs imageevidences")
	w.Kubectl("patch", "clusterrole/pinner", "--type=json", "-p", `[{"op": "replace", "path": "/rules/0/verbs", "value": ["get", "list", "watch"]}]`).OK(t)
	says(1, "fault rights pinner may not create imagepins")

	mounted := filepath.Join(filepath.Dir(w.replicas[0].PolicyFile), "etc/pinner/policy")
	policy := rig.ReadFile(t, mounted+"/policy.yaml")
	rig.WriteFile(t, mounted, "policy.yaml", policy+"\nforbiddenTags: [own]\n")
	says(1, "fault policy the replicas differ")
	rig.WriteFile(t, mounted, "policy.yaml", policy+"\nmisspelt: 1\n")
	says(1, "fault replicas .* has refused a change of its policy: .*misspelt")

	w.Kubectl("-n", rig.OwnNamespace, "patch", "role/pinner-leader", "--type=json", "-p", `[{"op": "remove", "path": "/rules/1"}]`).OK(t)
	says(1, "fault leader")
	w.Kubectl("patch", "mutatingwebhookconfiguration/zzz-pinner", "--type=json", "-p", fmt.Sprintf(`[{"op": "replace", "path": "/webhooks/0/clientConfig/url", "value": "https://%s/mutate"}]`, rig.FreeAddress(t))).OK(t)
	says(1, "fault reached .* has not reached /mutate,")
	w.Kubectl("delete", "validatingwebhookconfiguration/pinner").OK(t)
	says(1, "fault webhooks validatingwebhookconfigurations/pinner is gone")

	for _, replica := range w.replicas {
		replica.Signal(syscall.SIGTERM)
	}
	says(1, "fault replicas none")
	rig.StartPinner(t, rig.NewCerts(t, "--days=3"), policy, "--kubeconfig", w.Kubeconfig, "--namespace", rig.OwnNamespace)
	says(1, "fault certificate it is valid only until")
}

func TestHistoryKeepsHostileTextAsText(t *testing.T) {
	t.Parallel()
	const script, formula = `<img src=x onerror=alert(1)>"</title><script>alert(2)</script>`, `=1+1`
	dir, at := t.TempDir(), time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)
	var records []byte
	for _, text := range []string{script, formula, "@SUM(1;2)", "+3", "\t=4"} {
		line, err := json.Marshal(record.Run{
			Kind: record.KindRun, Event: record.Stopped, Since: at, Time: at.Add(6 * time.Hour), Image: text,
			Workload: verdict.Workload{Namespace: text, Kind: text, Name: text}, Standing: record.Standing{Signer: text, Waivers: []string{text}},
		})
		rig.Must(t, err)
		records = append(append(records, line...), '\n')
	}
	history := func(format string) string {
		out := rig.CLI(t, "history", "--from=2020-01-02", "--to=2020-01-02", "-o", format, rig.WriteFile(t, dir, "records", string(records)))
		equal(t, "exit status", out.Code, 1)
		return rig.WriteFile(t, dir, "history."+format, out.Stdout)
	}
	browser := rig.StartBrowser(t)
	browser.Open(history("html"))
	contains(t, rig.Eval[string](browser, "document.body.textContent"), script, "pinner was not watching")
	equal(t, "requests, complaints and foreign elements", fmt.Sprint(len(browser.Requests), browser.Complaints, rig.Eval[int](browser, `document.querySelectorAll("img, script").length`)), "1 [] 0")
	equal(t, "the share of the day that a run's bar has", rig.Eval[int](browser,
		`(bar => Math.round(100 * bar.getBoundingClientRect().width / bar.parentNode.getBoundingClientRect().width))(document.querySelector("#runs rect.excepted"))`), 25)

	convert := func(file string) string {
		rig.Run(t, rig.Command(t.Context(), t, "ssconvert", "-T", "Gnumeric_XmlIO:sax:0", file, file+".xml")).OK(t)
		return rig.ReadFile(t, file+".xml")
	}
	isFormula := regexp.MustCompile(`<gnm:Cell Row="\d+" Col="\d+"( ExprID="\d+")?>=`)
	equal(t, "a bare formula is one", isFormula.MatchString(convert(rig.WriteFile(t, dir, "bare.csv", "a,b\n"+formula+",c\n"))), true)
	sheet := convert(history("csv"))
	contains(t, sheet, formula)
	equal(t, "a cell is a formula", isFormula.MatchString(sheet), false)
}
