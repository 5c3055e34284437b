//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/test/rig"
)

// usesOf runs pinner images --digest, and returns a line for each row.
func (f *fleet) usesOf(t *testing.T, d digest.Digest) string {
	t.Helper()
	out := rig.CLI(t, "images", "--digest", d.String(), "-o", "json", "--kubeconfig", f.Kubeconfig, "--config", f.replicas[0].PolicyFile).OK(t)
	var list audit.ImageList
	rig.Must(t, json.Unmarshal([]byte(out), &list))
	var rows []string
	for _, use := range list.Images {
		rows = append(rows, fmt.Sprintf("%s/%s %s %d", use.Kind, use.Name, use.Digest, use.Pods))
	}
	return strings.Join(rows, "\n")
}

// awaitFailedCreate returns the message of the Event by which a ReplicaSet reports a refused pod.
func (f *fleet) awaitFailedCreate(t *testing.T, replicaSet string) string {
	t.Helper()
	var events []corev1.Event
	rig.Eventually(t, func() error {
		query := kube.Query{Fields: "reason=FailedCreate,involvedObject.kind=ReplicaSet,involvedObject.name=" + replicaSet}
		if events = rig.List[corev1.Event](f.Cluster, kube.Events, query); events == nil {
			return fmt.Errorf("%s has no FailedCreate Event", replicaSet)
		}
		return nil
	})
	return events[0].Message
}

// replicaSetOf waits until an app has one ReplicaSet, and returns its name.
func (f *fleet) replicaSetOf(t *testing.T, app string) string {
	t.Helper()
	var names []string
	rig.Eventually(t, func() error {
		names = strings.Fields(f.Kubectl("get", "replicasets", "-l", "app="+app, "-o", "jsonpath={.items[*].metadata.name}").OK(t))
		if len(names) != 1 {
			return fmt.Errorf("%s has the ReplicaSets %s", app, names)
		}
		return nil
	})
	return names[0]
}

// identities are the UIDs and images of pods, which change if one is replaced or restarted.
func identities(pods []corev1.Pod) string {
	var lines []string
	for _, pod := range pods {
		lines = append(lines, string(pod.UID)+" "+pod.Spec.Containers[0].Image)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// docs/bad-build.md follows this test step by step.
func TestABadBuild(t *testing.T) {
	t.Parallel()
	const why = "CVE-2026-1234"
	f := startFleet(t, true)
	tag := f.registry.Image("shop:1")
	bad, children := f.registry.PushPlatforms("shop:1", "amd64", "arm64")
	f.registry.Copy("shop:1", "copy:7")
	f.registry.Copy("shop:1", "next:1")
	f.registry.Push("other:1")
	f.Apply(deployment("shop", tag, 2) + deployment("other", f.registry.Image("other:1"), 1)).OK(t)
	running := awaitPods(t, f.Cluster, "shop", 2)
	allRun(t, running, tag+"@"+bad.String())
	awaitPods(t, f.Cluster, "other", 1)
	badRevision := f.replicaSetOf(t, "shop")
	config := "--config=" + f.replicas[0].PolicyFile

	t.Run("images finds it by its index and by a child", func(t *testing.T) {
		want := fmt.Sprintf("Deployment/shop %s 2", bad)
		equal(t, "by the index", f.usesOf(t, bad), want)
		equal(t, "by a child", f.usesOf(t, children[1]), want)
		equal(t, "by another digest", f.usesOf(t, digest.FromString("other")), "")
	})

	created(t, f.Cluster, rig.Pod(tag)) // so that the tag's answer is in the cache
	f.Kubectl("delete", "pods", "-l", "!app").OK(t)
	f.setPolicy(f.policy + fmt.Sprintf("deniedDigests: [{digest: %q, reason: %s}]\n", bad, why))

	t.Run("every command refuses it", func(t *testing.T) {
		for _, image := range []string{tag, tag + "@" + bad.String(), f.registry.Image("shop@" + bad.String()), f.registry.Image("copy:7"), f.registry.Image("copy@" + bad.String())} {
			refused(t, f.Cluster, rig.Pod(image), "DeniedDigest", why)
			f.Kubectl("debug", "pod/"+running[0].Name, "--profile=general", "--image", image).Refused(t, "DeniedDigest", why)
			template := f.Apply(deployment("new", image, 1), "--dry-run=server")
			contains(t, template.Stderr, "DeniedDigest", why)
			equal(t, "a template is refused if it spells the digest out", template.Code != 0, strings.Contains(image, "@"))
			for _, replica := range f.replicas {
				client := f.certs.Client(t)
				contains(t, send(t, client, replica, imageReview(rig.Namespace, nil, image)), `"allowed":false`, "DeniedDigest", why)
				contains(t, send(t, client, replica, call{http.MethodGet, "/v1/resolve?anyTag=true&image=" + url.QueryEscape(image), nil}), "403", "DeniedDigest", why)
			}
			file := rig.WriteFile(t, t.TempDir(), "new.yaml", deployment("new", image, 1))
			for _, args := range [][]string{
				{"resolve", config, "--any-tag", image}, {"check", config, file}, {"pin", config, "--any-tag", file},
				{"pin", "--server", f.replicas[1].URL(), "--server-ca", f.certs.File("ca.crt"), file},
			} {
				out := rig.CLI(t, args...)
				equal(t, fmt.Sprint("exit status of ", args), out.Code, 1)
				contains(t, out.String(), "DeniedDigest", why)
			}
		}
	})

	t.Run("a ban on an index leaves its children, and one on a child takes its index", func(t *testing.T) {
		child := f.registry.Image("shop@" + children[0].String())
		f.Kubectl("run", "child", "--image", child, "--dry-run=server").OK(t)
		rig.CLI(t, "resolve", config, "--platform=linux/amd64", tag).Refused(t, "DeniedDigest")
		childOnly := rig.WriteFile(t, t.TempDir(), "policy.yaml", f.policy+fmt.Sprintf("deniedDigests: [{digest: %q, reason: %s}]\n", children[0], why))
		rig.CLI(t, "resolve", "--config", childOnly, tag).Refused(t, "DeniedDigest", "a part of "+bad.String())
		rig.CLI(t, "resolve", "--config", childOnly, "--platform=linux/amd64", tag).Refused(t, "DeniedDigest")
	})

	t.Run("scan lists the workload, and its pods go on", func(t *testing.T) {
		equal(t, "findings", scanned(t, 1, config, "--kubeconfig", f.Kubeconfig), "Deployment/shop denied 2/2 DeniedDigest")
		f.Kubectl("label", "pods", "-l", "app=shop", "seen=yes").OK(t)
		equal(t, "pods", identities(f.Pods("app=shop")), identities(running))
	})

	t.Run("a new revision gets no pod and no pin until its tag is mended", func(t *testing.T) {
		contains(t, f.Apply(deployment("next", f.registry.Image("next:1"), 2)).String(), "exit 0", "Warning:", "DeniedDigest")
		contains(t, f.awaitFailedCreate(t, f.replicaSetOf(t, "next")), "DeniedDigest", why)
		equal(t, "pods", len(f.Pods("app=next")), 0)
		equal(t, "pins", len(f.pinsOf("next:1")), 0)
		mended := f.registry.Pinned("next:1")
		allRun(t, awaitPods(t, f.Cluster, "next", 2), mended)
		f.awaitPins(t, "next:1", 1)
	})

	good := f.registry.Pinned("shop:1")
	t.Run("restart moves to the good build, and undo cannot go back", func(t *testing.T) {
		restarted := f.rollout(t, "deployment", "shop", 2, "rollout", "restart")
		allRun(t, restarted, good)
		equal(t, "the pin that a rollback would use", f.usesOf(t, bad), fmt.Sprintf("Deployment/shop %s 0", bad))
		f.restart()
		f.Kubectl("rollout", "undo", "deployment/shop").OK(t)
		contains(t, f.awaitFailedCreate(t, badRevision), "DeniedDigest", why)
		equal(t, "pods", identities(f.Pods("app=shop")), identities(restarted))
		equal(t, "pods after a second undo", identities(f.rollout(t, "deployment", "shop", 2, "rollout", "undo")), identities(restarted))
	})

	t.Run("with pinner down the backstop refuses it", func(t *testing.T) {
		applyBackstop(t, f.Cluster, f.replicas[0].PolicyFile)
		for _, replica := range f.replicas {
			replica.Kill()
		}
		failOpen(t, f.Cluster, good)
		refused(t, f.Cluster, rig.Pod(tag+"@"+bad.String()), "DeniedDigest", why, "pinner's backstop")
		refused(t, f.Cluster, rig.Pod(f.registry.Image("copy@"+bad.String())), "DeniedDigest", why, "pinner's backstop")
		refused(t, f.Cluster, rig.Pod(f.registry.Image("copy:7")), "NotPinned")
	})
}
