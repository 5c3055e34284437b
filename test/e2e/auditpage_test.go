//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/testing/kubetest"
	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/sigstoretest"
	"pinner.dev/pinner/test/rig"
)

// hostile is markup for each place where a name could land. Its address is a file's, so nothing would leave this machine.
const hostile = `"'></code></td></title></svg><script>document.title='ran'</script><img src=absent.png onerror=alert(1)><style>*{display:none}</style>&amp;`

// auditPage is the output of scan -o html, in a browser.
type auditPage struct {
	*rig.Browser
	path string
}

func openAudit(t *testing.T, code int, args ...string) auditPage {
	t.Helper()
	out := rig.CLI(t, append([]string{"scan", "-o", "html"}, args...)...)
	if out.Code != code || out.Stderr != "" {
		t.Fatalf("want exit %d, got %d: %s", code, out.Code, out.Stderr)
	}
	p := auditPage{rig.StartBrowser(t), rig.WriteFile(t, t.TempDir(), "audit.html", out.Stdout)}
	p.Open(p.path)
	return p
}

// text has a line for each element that fits a selector, with what a reader sees of it.
func (p auditPage) text(selector string) string {
	return rig.Eval[string](p.Browser, fmt.Sprintf(
		`[...document.querySelectorAll(%q)].map(e => e.innerText.replace(/\s+/g, " ").trim()).join("\n")`, selector))
}

func (p auditPage) count(selector string) int {
	return rig.Eval[int](p.Browser, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

func (p auditPage) countVisible(selector string) int {
	return rig.Eval[int](p.Browser, fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).length", selector))
}

func (p auditPage) scrollsSideways() bool {
	return rig.Eval[bool](p.Browser, "document.documentElement.scrollWidth > document.documentElement.clientWidth")
}

func (p auditPage) setWidth(pixels int) {
	p.Do("Emulation.setDeviceMetricsOverride", rig.Params{"width": pixels, "height": 900, "deviceScaleFactor": 1, "mobile": false})
}

// auditedCluster has every kind of finding, exception and mark. It returns the flags that scan it.
func auditedCluster(t *testing.T) (flags []string, registry *registrytest.Registry) {
	t.Helper()
	c, key := rig.StartCluster(t), sigstoretest.NewKey(t)
	registry, broken := registrytest.New(t), registrytest.New(t)
	(&fleet{Cluster: c}).installCRD(t)
	c.Kubectl("wait", "--for=condition=Established", "crd/imagelocks.pinner.dev").OK(t)
	c.StartControllers()
	for _, namespace := range []string{"shop", "data"} {
		c.CreateNamespace(namespace)
	}
	signed := func(repository string) string {
		d := registry.Push(repository + ":1")
		registry.Attach(repository, d, key.Signature(d))
		return registry.Image(repository+":1@") + d.String()
	}
	lockEntry := func(pinned string) string {
		tag, d, _ := strings.Cut(pinned, "@")
		return fmt.Sprintf("{image: %q, digest: %q}", tag, d)
	}

	web, behind := signed("acme/web"), signed("acme/cart")
	c.Apply(deployment("web", web, 4)+deployment("cart", behind, 2)+deployment("unsigned", registry.Pinned("acme/search:1"), 1)+fmt.Sprintf(
		"\n{apiVersion: pinner.dev/v1alpha1, kind: ImageLock, metadata: {name: images}, spec: {images: [%s, %s]}}",
		lockEntry(web), lockEntry(signed("acme/cart"))), "-n", "shop").OK(t)

	registry.Push("postgres:17")
	c.Apply(deployment("postgres", registry.Image("postgres:17"), 1)+deployment("queue", broken.Pinned("queue:1"), 1), "-n", "data").OK(t)
	broken.Intercept(registrytest.Status(http.StatusServiceUnavailable))

	gone, builds := registry.Push("gone:1"), []string{registry.Pinned("mixed:1"), registry.Pinned("mixed:1")}
	registry.Push("gone:1")
	registry.Delete("gone@" + gone.String())
	c.Apply(deployment("gone", registry.Image("gone:1@")+gone.String(), 1) + deployment("mixed", registry.Image("mixed:1"), 2)).OK(t)
	for i, pod := range awaitPods(t, c, "mixed", 2) {
		c.ReportImageID(&pod, strings.Replace(builds[i], ":1@", "@", 1))
	}
	odd, hotfix := rig.Pod(hostile+"\u202e"), rig.Pod(registry.Image("hotfix:1"))
	registry.Push("hotfix:1")
	odd.Name, hotfix.Name = "odd", "hotfix"
	hotfix.Annotations = map[string]string{"pinner.image-policy.k8s.io/break-glass": hostile}
	created(t, c, odd)
	created(t, c, hotfix)
	rig.Eventually(t, func() error {
		if n := len(rig.List[corev1.Pod](c, kube.Pods, kube.Query{})); n != 14 {
			return fmt.Errorf("there are %d pods", n)
		}
		return nil
	})

	policy := fmt.Sprintf(`
registries:
  allow: [%[1]q, %[2]q]
  hosts: [{host: %[1]q, caFile: %[3]q}, {host: %[2]q, caFile: %[4]q}]
signers: {release: {keys: [%[5]q]}}
verify: [{images: ["%[1]s/acme"], signedBy: [release]}]
breakGlass: {namespaces: [team]}
presets: [kubevirt]
exceptions:
  - {name: postgres, images: ["%[1]s/postgres"], effect: CheckOnly, expires: %[6]s}
  - {name: migration, namespaces: [shop], effect: Skip, expires: 2020-01-31}
`, registry.Host, broken.Host, registry.CAFile, broken.CAFile, key.PEM(), time.Now().AddDate(0, 0, 10).Format(time.DateOnly))
	return []string{"--kubeconfig", c.Kubeconfig, "--config", rig.WriteFile(t, t.TempDir(), "policy.yaml", policy)}, registry
}

func TestAuditPage(t *testing.T) {
	t.Parallel()
	flags, registry := auditedCluster(t)
	p := openAudit(t, 2, flags...)

	t.Run("it opens with the answer", func(t *testing.T) {
		equal(t, "the answer", p.text(".answer"), "14 containers in 14 pods: 64% pinned, 85% signed, 66% locked. Findings in 6 of 9 workloads.")
		equal(t, "the legends", p.text(".legend"), "Yes 9 No 3 Excepted 2\nYes 6 No 1 Not required 7\nYes 4 No 2 Not required 8")
		contains(t, p.text(".caveat"), "This scan is incomplete: 1 check could not be made")
		contains(t, p.text(".breakdown tbody tr"), "shop 7 100% 85% 66%", "team 5 20% – –", "data 2 50% – –", registry.Host+" 12 66% 85% 66%")
		equal(t, "charts", p.countVisible("svg"), 3+3*(3+3))
		equal(t, "the green part of shop's bar for locks", rig.Eval[int](p.Browser, `{
			const bar = document.querySelector(".breakdown tr:has([href='#ns-shop']) td:last-child svg");
			Math.round(100 * bar.querySelector(".yes").getBoundingClientRect().width / bar.getBoundingClientRect().width)}`), 57)
		equal(t, "the green part of the ring for pins", rig.Eval[int](p.Browser, `{
			const length = part => document.querySelector(".ring " + part).getTotalLength();
			Math.round(100 * length(".yes") / length(".track"))}`), 64)
		equal(t, "the rings are on the first screen", rig.Eval[bool](p.Browser, `document.querySelector(".cards").getBoundingClientRect().bottom < innerHeight`), true)
	})
	t.Run("every kind of finding has its next step", func(t *testing.T) {
		for kind, workloads := range map[string]string{
			"denied": "unsigned\nodd", "missing": "gone", "mixed": "mixed", "off-lock": "cart", "moved": "cart\nmixed", "unpinned": "mixed\nhotfix",
		} {
			equal(t, kind, p.text("#"+kind+" td:first-child b"), workloads)
		}
		equal(t, "findings with no next step", p.count(".findings .step:empty"), 0)
		contains(t, p.text("#denied .step"), "have the digest signed")
	})
	t.Run("exceptions, inventory, gaps and policy", func(t *testing.T) {
		contains(t, p.text(".exceptions tbody tr"), "within 30 days 1 workload data/Deployment/postgres", "2020-01-31 expired", "preset/kubevirt CheckOnly", "never")
		equal(t, "rows of the inventory", p.countVisible(".inventory tbody tr"), 10)
		contains(t, p.text("#ns-shop tbody tr"), "4 Yes Yes release Yes images", "2 Yes Yes release No off-lock", "1 Yes No Not required")
		contains(t, p.text(".gaps tbody tr"), "queue Deployment in data", "503")
		revision := p.text(".facts code")
		contains(t, rig.CLI(t, append([]string{"scan", "--offline", "-o", "json"}, flags...)...).Stdout, fmt.Sprintf(`"policyRevision": %q`, revision))
		equal(t, "links that lead nowhere", rig.Eval[int](p.Browser, `[...document.links].filter(a => !document.getElementById(a.hash.slice(1))).length`), 0)
	})
	t.Run("names from the cluster stay text", func(t *testing.T) {
		contains(t, p.text("#denied code"), hostile+`\u202e`)
		contains(t, p.text("#ns-team code"), hostile+`\u202e`)
		contains(t, p.text(".glass td"), hostile)
		equal(t, "elements that a name could have made", p.count("script, img, body style, [onerror]"), 0)
	})
	t.Run("it needs no network and no script", func(t *testing.T) {
		equal(t, "requests", strings.Join(p.Requests, " "), "file://"+p.path)
		equal(t, "the console", strings.Join(p.Complaints, "\n"), "")
		equal(t, "style sheets in force", rig.Eval[int](p.Browser, "document.styleSheets.length"), 1)
	})
	t.Run("it fits a phone and paper", func(t *testing.T) {
		p.setWidth(375)
		equal(t, "scrolls sideways on a phone", p.scrollsSideways(), false)
		p.setWidth(703) // A4, within the margins
		p.Do("Emulation.setEmulatedMedia", rig.Params{"media": "print"})
		equal(t, "wider than the paper", p.scrollsSideways(), false)
		equal(t, "cells that are cut off", rig.Eval[int](p.Browser, `[...document.querySelectorAll("td, th")].filter(e => e.scrollWidth > e.clientWidth).length`), 0)
		pdf := rig.Call[struct{ Data []byte }](p.Browser, "Page.printToPDF", rig.Params{"paperWidth": 8.27, "paperHeight": 11.69}).Data
		if pages := bytes.Count(pdf, []byte("/Type /Page\n")); pages < 2 || pages > 6 {
			t.Errorf("it prints on %d pages", pages)
		}
	})
}

// The API server is the fake one, which is filled far sooner.
func TestAuditPageOf5000Workloads(t *testing.T) {
	t.Parallel()
	const workloads, namespaces = 5000, 100
	cluster, registry := kubetest.New(t), registrytest.New(t)
	var pinned []string
	for i := range 49 {
		pinned = append(pinned, registry.Pinned(fmt.Sprint("app", i, ":1")))
	}
	for i := range workloads {
		image := pinned[i%len(pinned)]
		if i >= workloads/2 {
			image, _, _ = strings.Cut(image, "@")
		}
		pod := rig.Pod(image)
		pod.ObjectMeta = metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i%namespaces), Name: fmt.Sprint("web-", i)}
		cluster.Put(kube.Pods, pod)
	}
	p := openAudit(t, 1, "--server", cluster.URL, "--config", rig.WriteFile(t, t.TempDir(), "policy.yaml", rig.Allow(registry.Host, registry.CAFile)))

	equal(t, "the answer", p.text(".answer"), "5,000 containers in 5,000 pods: 50% pinned, – signed, – locked. Findings in 2,500 of 5,000 workloads.")
	const rows = ":is(.findings, .inventory) tbody tr"
	equal(t, "rows in the file", p.count(rows), workloads/2+workloads)
	equal(t, "rows shown at first", p.countVisible(rows), 12)
	rig.Eval[any](p.Browser, `document.querySelector(".breakdown a").click()`)
	equal(t, "rows after a click on a namespace", p.countVisible(rows), 12+workloads/namespaces)
	p.Do("Emulation.setEmulatedMedia", rig.Params{"media": "print"})
	equal(t, "rows in print", p.countVisible(rows), workloads/2+workloads)
}
