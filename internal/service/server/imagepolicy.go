package server

import (
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"
	"k8s.io/apimachinery/pkg/util/uuid"

	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/validate"
	"pinner.dev/pinner/internal/verdict"
)

type imageReviewReply struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Status     struct {
		Allowed bool   `json:"allowed"`
		Reason  string `json:"reason,omitzero"`
		Audit   struct {
			audit
			Images map[string]string `json:",embed"` //nolint:staticcheck // goccy's word for inline
		} `json:"auditAnnotations"`
	} `json:"status"`
}

func (s *Server) imagePolicy(c *gin.Context, held *claim) {
	began := arrival(c)
	var review *workload.ImageReview
	if !s.decodeBody(c, held, func(body []byte) (images int, err error) {
		if review, err = workload.DecodeImageReview(body); err != nil {
			return 0, err
		}
		return len(review.Spec.Containers), nil
	}) {
		return
	}
	x := takeExchange()
	defer x.release()
	pol, uid := s.Policy(), uuid.NewUUID() // an ImageReview has none of its own
	judged := validate.ImageReview(c.Request.Context(), s.Core, pol, review, began.Add(timeAllowed(c)), &x.room.Room)
	x.decision = record.Decision{
		Route: record.ImagePolicy, UID: uid, Namespace: review.Spec.Namespace,
		Object: record.Object{Kind: string(workload.Pod)}, Outcome: judged.Outcome,
	}
	s.decided(&x.decision, pol, began)

	// A refusal would be cached, and would overrule defaultAllow. A 503 with no
	// body and no Retry-After is the one failure that is not retried.
	if !judged.Allowed && judged.Result == verdict.LookupFailed {
		c.AbortWithStatus(http.StatusServiceUnavailable)
		return
	}
	r := imageReviewReply{APIVersion: review.APIVersion, Kind: review.Kind}
	r.Status.Allowed, r.Status.Reason = judged.Allowed, judged.Denial()
	judged.Audited = judged.Audited || judged.Allowed // this route cannot warn
	r.Status.Audit.audit, r.Status.Audit.Images = auditOf(&judged, pol, uid), map[string]string{}
	for i, entry := range judged.Images {
		if entry.Pinned != "" {
			r.Status.Audit.Images["image-"+strconv.Itoa(i+1)] = entry.Pinned
		}
	}
	reply(c, http.StatusOK, jsonType, r)
}
