package server

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/judge"
	"pinner.dev/pinner/internal/mutate"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/validate"
	"pinner.dev/pinner/internal/verdict"
)

// reviewReply is an AdmissionReview of either version that holds a response.
type reviewReply struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Response   response `json:"response"`
}

type response struct {
	UID       types.UID             `json:"uid"`
	Allowed   bool                  `json:"allowed"`
	Status    *status               `json:"status,omitzero"`
	Patch     []byte                `json:"patch,omitzero"`
	PatchType admissionv1.PatchType `json:"patchType,omitzero"`
	Audit     audit                 `json:"auditAnnotations"`
	Warnings  []string              `json:"warnings,omitzero"`
}

type status struct {
	Status  string              `json:"status"`
	Message string              `json:"message"`
	Reason  metav1.StatusReason `json:"reason"`
	Code    int                 `json:"code"`
}

// audit is what pinner adds to the API server's audit log. UID joins that to
// pinner's own record.
type audit struct {
	PolicyRevision policy.Revision `json:"policy-revision"`
	Result         verdict.Result  `json:"result,omitzero"`
	UID            types.UID       `json:"uid,omitzero"`
	Findings       string          `json:"findings,omitzero"`
	BreakGlass     string          `json:"break-glass,omitzero"`
}

func auditOf(judged *judge.Verdict, pol *policy.Policy, uid types.UID) audit {
	const longest = 16 << 10 // audit backends bound the size of an event
	a := audit{PolicyRevision: pol.Revision, Result: judged.Result, UID: uid, BreakGlass: judged.BreakGlass}
	if judged.Audited {
		a.Findings = judged.Summary()
	}
	a.Findings, a.BreakGlass = a.Findings[:min(len(a.Findings), longest)], a.BreakGlass[:min(len(a.BreakGlass), longest)]
	return a
}

func (s *Server) mutate(c *gin.Context, held *claim) {
	s.review(c, held, record.Mutate, func(ctx context.Context, pol *policy.Policy, req *workload.Request, room *mutate.Room) (response, verdict.Outcome) {
		mutation := mutate.Review(ctx, s.Core, pol, req, room)
		r := response{Allowed: true, Warnings: mutation.Warnings, Audit: audit{PolicyRevision: pol.Revision}}
		// A second pass must not give a key another value: the API server would
		// log an error for each pod.
		if mutation.Patch != nil {
			r.Patch, r.PatchType, r.Audit.Result = mutation.Patch, admissionv1.PatchTypeJSONPatch, "patched"
		}
		return r, mutation.Outcome
	})
}

func (s *Server) validate(c *gin.Context, held *claim) {
	s.review(c, held, record.Validate, func(ctx context.Context, pol *policy.Policy, req *workload.Request, room *mutate.Room) (response, verdict.Outcome) {
		judged := validate.Review(ctx, s.Core, pol, req, &room.Room)
		r := response{Allowed: judged.Allowed, Warnings: judged.Warnings(), Audit: auditOf(&judged, pol, req.UID)}
		if !judged.Allowed {
			r.Status = &status{metav1.StatusFailure, judged.Denial(), metav1.StatusReasonForbidden, http.StatusForbidden}
		}
		return r, judged.Outcome
	})
}

type reviewer func(context.Context, *policy.Policy, *workload.Request, *mutate.Room) (response, verdict.Outcome)

func (s *Server) review(c *gin.Context, held *claim, route record.Route, answer reviewer) {
	began := arrival(c)
	var review *workload.Review
	if !s.decodeBody(c, held, func(body []byte) (images int, err error) {
		if review, err = workload.DecodeReview(body); err != nil {
			return 0, err
		}
		return review.Request.Size(), nil
	}) {
		return
	}
	pol, req := s.Policy(), review.Request
	if req.DryRun && req.Name == workload.ProbeName && req.Kind.Kind == string(workload.Pod) {
		reply(c, http.StatusOK, jsonType, reviewReply{review.APIVersion, review.Kind, probed(route, req.UID, pol)})
		return
	}
	req.Deadline = began.Add(timeAllowed(c))
	x := takeExchange()
	defer x.release()
	r, outcome := answer(c.Request.Context(), pol, req, &x.room)
	r.UID = req.UID
	x.decision = record.Decision{
		Route:     route,
		UID:       req.UID,
		User:      req.UserInfo.Username,
		Namespace: req.Namespace,
		Object:    record.Object{Kind: req.Kind.Kind, Name: req.ObjectName(), SubResource: req.SubResource},
		Operation: string(req.Operation),
		DryRun:    req.DryRun,
		Outcome:   outcome,
		Warnings:  r.Warnings,
	}
	s.decided(&x.decision, pol, began)
	x.reply = reviewReply{review.APIVersion, review.Kind, r}
	reply(c, http.StatusOK, jsonType, &x.reply)
}

// probed answers pinner doctor. /validate refuses its pod, so that nobody takes the answer for a verdict.
func probed(route record.Route, uid types.UID, pol *policy.Policy) response {
	said := workload.ProbeReply(string(route))
	r := response{UID: uid, Allowed: route == record.Mutate, Warnings: []string{said}, Audit: audit{PolicyRevision: pol.Revision}}
	if !r.Allowed {
		r.Status = &status{metav1.StatusFailure, said, metav1.StatusReasonForbidden, http.StatusForbidden}
	}
	return r
}

// timeAllowed ends well before ?timeout=, which the API server rounds up to
// whole seconds. The ImagePolicyWebhook's fixed 30 s would use up the whole
// write, so the default is also the most.
func timeAllowed(c *gin.Context) time.Duration {
	timeout := 10 * time.Second
	_, text, _ := strings.Cut(c.Request.URL.RawQuery, "timeout=") // to parse the query into a map costs 2% of a review
	text, _, _ = strings.Cut(text, "&")
	if given, err := time.ParseDuration(text); err == nil && given > 0 {
		timeout = min(timeout, given)
	}
	return max(timeout/2, timeout-2*time.Second)
}
