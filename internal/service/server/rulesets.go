package server

import (
	"net/http"

	"github.com/gin-gonic/gin"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/cluster/workload"
	"pinner.dev/pinner/internal/record/output"
)

// admitRuleSet refuses an ImageRuleSet that would not be put in force.
func (s *Server) admitRuleSet(c *gin.Context, held *claim) {
	var review struct {
		metav1.TypeMeta
		Request struct {
			UID    types.UID      `json:"uid"`
			Object ruleset.Object `json:"object"`
		} `json:"request"`
	}
	if !s.decodeBody(c, held, func(body []byte) (int, error) { return 0, workload.Decode(body, &review) }) {
		return
	}
	r := response{UID: review.Request.UID, Allowed: true, Audit: audit{PolicyRevision: s.Policy().Revision}}
	if err := s.RuleSets.Admit(&review.Request.Object); err != nil {
		r.Allowed, r.Status = false, &status{metav1.StatusFailure, output.Printable(err.Error()), metav1.StatusReasonForbidden, http.StatusForbidden}
	}
	reply(c, http.StatusOK, jsonType, reviewReply{review.APIVersion, review.Kind, r})
}
