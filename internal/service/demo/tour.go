package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"pinner.dev/pinner/internal/cluster/event"
	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/image"
)

// Step is one request and what the server made of it.
type Step struct {
	Title   string `json:"title"`
	Request string `json:"request"`
	Image   string `json:"image"`
	Allowed bool   `json:"allowed"`
	// Answer is the pinned reference, the message of a refusal, or that of an Event.
	Answer  string `json:"answer"`
	Warning string `json:"warning,omitzero"`
}

// EventRequest is the Request of a step that only waits for the watcher.
const EventRequest = "Event"

// Tour plays a build's life, with the requests that an API server would send.
func (d *Demo) Tour(ctx context.Context) (steps []Step, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	const mutate, validate = "POST /mutate", "POST /validate"
	tag := d.Registry + "/shop:1.4.2"
	// show repeats a step until it has the outcome, since the watches take a moment.
	show := func(step Step, revision, outcome string) {
		if err == nil {
			err = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
				err := d.take(ctx, &step, revision)
				return strings.Contains(step.Answer+step.Warning, outcome), err
			})
			steps = append(steps, step)
		}
	}
	push := func(tag string) (digest string) {
		if err == nil {
			digest, err = d.push(ctx, tag)
		}
		return digest
	}
	put := func(r kube.Resource, format string, args ...any) {
		err = cmp.Or(err, d.cluster.PutJSON(r, fmt.Appendf(nil, format, args...)))
	}
	const replicaSet = `{"metadata": {"namespace": "default", "name": %[1]q, "uid": %[1]q}, "spec": {"replicas": %d, "template": {"spec": {"containers": [{"name": "web", "image": %q}]}}}}`

	good := push("1.4.2")
	push("latest")
	put(workload.ReplicaSet.Resource(), replicaSet, "shop-1", 1, tag)
	show(Step{Title: "A pod is pinned to the digest behind its tag", Request: mutate, Image: tag}, "shop-1", good)
	show(Step{Title: "latest is denied, although the registry has it", Request: validate, Image: d.Registry + "/shop:latest"}, "", string(image.ForbiddenTag))

	hostile := push("1.4.2")
	put(workload.ReplicaSet.Resource(), replicaSet, "shop-2", 0, tag)
	show(Step{Title: "Somebody pushes over the tag. The next rollout keeps the old build", Request: mutate, Image: tag}, "shop-2", hostile)

	put(ruleset.Resource, `{"metadata": {"namespace": %q, "name": "bans"}, "spec": {"deniedDigests": [{"digest": %q, "reason": "a miner"}]}}`, ownNamespace, hostile)
	show(Step{Title: "The new build is banned, and cannot run even by its digest", Request: validate, Image: tag + "@" + hostile}, "", string(image.DeniedDigest))

	err = cmp.Or(err, crane.Delete(d.Registry+"/shop@"+good, crane.Insecure, crane.WithContext(ctx), crane.WithAuth(authn.Anonymous)))
	show(Step{Title: "The registry cleans the old build up. pinner says so before a pod fails", Request: EventRequest, Image: tag}, "", good)
	push("1.4.3")
	return steps, err
}

// PodReview is the least AdmissionReview that creates a pod with an image. revision names its ReplicaSet, or is empty.
func PodReview(image, revision string) string {
	var metadata string
	if revision != "" {
		metadata = fmt.Sprintf(`"metadata":{"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":%[1]q,"uid":%[1]q,"controller":true}]},`, revision)
	}
	return fmt.Sprintf(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"demo","kind":{"kind":"Pod"},`+
		`"operation":"CREATE","namespace":"default","object":{%s"spec":{"containers":[{"name":"web","image":%q}]}}}}`, metadata, image)
}

func (d *Demo) take(ctx context.Context, step *Step, revision string) error {
	if step.Request == EventRequest {
		for _, text := range d.cluster.Created(kube.Events) {
			if e := new(corev1.Event); json.Unmarshal([]byte(text), e) == nil && e.Reason == string(event.DigestGone) {
				step.Allowed, step.Answer = true, e.Reason+": "+e.Message
			}
		}
		return nil
	}
	method, path, _ := strings.Cut(step.Request, " ")
	req, err := http.NewRequestWithContext(ctx, method, d.Server+path, strings.NewReader(PodReview(step.Image, revision)))
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(resp.Body).Decode(&review); err != nil || review.Response == nil {
		return fmt.Errorf("%s: the server answered %s", step.Request, resp.Status)
	}
	var patch []struct{ Value json.RawMessage }
	if step.Allowed, step.Warning = review.Response.Allowed, strings.Join(review.Response.Warnings, ". "); !step.Allowed {
		step.Answer = review.Response.Result.Message
	} else if json.Unmarshal(review.Response.Patch, &patch) == nil {
		return json.Unmarshal(patch[0].Value, &step.Answer)
	}
	return nil
}
