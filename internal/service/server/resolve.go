package server

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"
	json "github.com/goccy/go-json/v2"
	"k8s.io/apimachinery/pkg/util/uuid"

	"pinner.dev/pinner/internal/cluster/lock"
	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/service/kubeauth"
)

func (s *Server) resolveOne(c *gin.Context, _ *claim, caller access) {
	var batch api.Batch
	if err := readQuery(c.Request.URL.RawQuery, &batch); err != nil {
		s.reject(c, http.StatusBadRequest, err.Error())
		return
	}
	if batch.Images == nil {
		s.reject(c, http.StatusBadRequest, "the parameter image is missing")
		return
	}
	results, ok := s.resolve(c, caller, batch)
	if !ok {
		return
	}
	result := results[0]
	switch {
	case result.Reason != "":
		problem(c, api.Problem{Status: statusOf(result.Reason), Detail: result.Message, Reason: string(result.Reason), Image: result.Image, Held: result.Held, Findings: result.Findings})
	case prefersPlainText(c.GetHeader("Accept")):
		c.String(http.StatusOK, "%s\n", result.Pinned)
	default:
		reply(c, http.StatusOK, jsonType, result)
	}
}

func (s *Server) resolveBatch(c *gin.Context, held *claim, caller access) {
	var batch api.Batch
	if !s.decodeBody(c, held, func(body []byte) (int, error) {
		err := json.Unmarshal(body, &batch, json.RejectUnknownMembers(true))
		switch {
		case err != nil:
			return 0, fmt.Errorf(`the body is not {"images": [...]}: %w`, err)
		case batch.Images == nil:
			return 0, errors.New("images is missing")
		case len(batch.Images) > api.MaxBatch:
			return 0, fmt.Errorf("a batch holds at most %d images, not %d", api.MaxBatch, len(batch.Images))
		}
		return len(batch.Images), readQuery(c.Request.URL.RawQuery, &batch)
	}) {
		return
	}
	results, ok := s.resolve(c, caller, batch)
	if !ok {
		return
	}
	status := http.StatusOK
	for _, result := range results {
		if result.Reason != "" {
			status = http.StatusUnprocessableEntity
		}
	}
	reply(c, status, jsonType, api.Results{Results: results})
}

// readQuery refuses what it does not know: a mistyped platform that was passed
// over would yield the wrong digest.
func readQuery(raw string, batch *api.Batch) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return fmt.Errorf("the query is malformed: %w", err)
	}
	for key, values := range query {
		value := values[0]
		switch {
		case len(values) > 1:
			err = errors.New("is given twice; POST takes many images")
		case key == "image" && batch.Images == nil:
			batch.Images = values
		case key == "platform":
			batch.Platform = value
		case key == "namespace":
			batch.Namespace = value
		case key == "maxAge":
			err = batch.MaxAge.UnmarshalText([]byte(value))
		case key == "anyTag":
			if batch.AnyTag, err = strconv.ParseBool(value); err != nil {
				err = errors.New("must be true or false")
			}
		default:
			err = errors.New("is unknown; the parameters are image (GET only), maxAge, platform, anyTag and namespace")
		}
		if err != nil {
			return fmt.Errorf("parameter %s: %w", image.Quote(key), err)
		}
	}
	return nil
}

// closedLocks stand in for those that a caller may not see.
var closedLocks = lock.Locks{Missing: "locks answer only a caller with a token; send a Kubernetes token for the audience " + kubeauth.Audience}

func (s *Server) resolve(c *gin.Context, caller access, batch api.Batch) ([]api.Result, bool) {
	var namespace string
	if batch.Namespace != "" {
		namespace, _ = policy.ParseNamespace(batch.Namespace) // Answer refuses a bad one
	}
	if !s.authorize(c, caller, namespace) {
		return nil, false
	}
	began, pol := time.Now(), s.Policy()
	x := takeExchange()
	defer x.release()
	// An anonymous caller gets no logins and no locks, and so only what a registry tells anyone.
	subject := s.Core.Lookups.Node(pol.For(""))
	if caller == (access{}) {
		subject = s.Core.Lookups.Anonymous(subject.Rules)
		subject.Locks, subject.IsStranger = closedLocks, true
	}
	subject.Slots, subject.Deadline = s.apiLookups, began.Add(apiTimeout)
	subject.Tenant = "the resolve API" // no namespace has such a name
	answer, err := api.Local{Judge: s.Core.Judge, Subject: subject, Room: &x.room.Room}.Answer(c.Request.Context(), batch.Images, batch.Options)
	if err != nil {
		s.reject(c, http.StatusBadRequest, err.Error())
		return nil, false
	}
	x.decision = record.Decision{Route: record.Resolve, UID: uuid.NewUUID(), Namespace: answer.Namespace, Outcome: answer.Outcome}
	if caller.user != nil {
		x.decision.User = caller.user.Username
	}
	s.decided(&x.decision, pol, began)
	c.Header("Cache-Control", "no-store")
	return answer.Results, true
}

func statusOf(reason image.Reason) int {
	switch {
	case reason.IsLookupFailure():
		return http.StatusServiceUnavailable
	case reason == image.InvalidReference:
		return http.StatusBadRequest
	case reason == image.NotFound:
		return http.StatusNotFound
	case reason == image.Unauthorized:
		return http.StatusBadGateway
	}
	return http.StatusForbidden
}

func (s *Server) showPolicy(c *gin.Context, _ *claim, caller access) {
	if s.Tokens != nil && !s.authorize(c, caller, "") {
		return
	}
	pol := s.Policy()
	reply(c, http.StatusOK, jsonType, api.Policy{Revision: pol.Revision, File: pol.File})
}
