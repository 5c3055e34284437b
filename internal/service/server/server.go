package server

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"

	"pinner.dev/pinner/internal/cache"
	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/judge/core"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/service/api"
	"pinner.dev/pinner/internal/service/kubeauth"
)

// Config is what a Server needs. Functions are called for each request, so that
// their results can change while it runs.
type Config struct {
	Policy   func() *policy.Policy
	Core     *core.Core
	Recorder *record.Recorder
	Log      *slog.Logger
	// WaitingFor names what keeps the replica from being ready, or is empty.
	WaitingFor func() string
	// Tokens, if set, closes /v1 to others and lends it pinner's own logins.
	Tokens func() Tokens
	// Users reviews Kubernetes tokens, and Callers turns tenants' pods away. Each may be nil.
	Users   *kubeauth.Reviewer
	Callers *Callers
	// RuleSets is nil without a cluster.
	RuleSets *ruleset.Store
	// RequireClientCert closes the admission routes to clients without a
	// verified certificate.
	RequireClientCert bool
}

// Routes selects what a listener serves, besides /healthz and /readyz.
type Routes struct{ Admission, API, Metrics, Profiles bool }

// Server holds the state that its listeners share.
type Server struct {
	Config
	// The two have separate budgets, so that a flood on one spares the other.
	admission, api *budget
	apiLookups     chan struct{}
	draining       atomic.Bool
	// sparingLog is for what any caller can bring about.
	sparingLog *slog.Logger
}

var quietGin sync.Once

// New returns a Server.
func New(c Config) *Server {
	quietGin.Do(func() { gin.SetMode(gin.ReleaseMode) }) // its debug mode prints among the records
	if c.Callers != nil {
		c.Callers.familiar = cache.New[netip.Addr, time.Time](maxFamiliar, time.Now)
	}
	return &Server{
		Config:     c,
		sparingLog: slog.New(sparingly(c.Log.Handler())),
		admission:  newBudget(MaxAdmissionRequests, MaxBodySize, maxAdmissionImages),
		api:        newBudget(MaxAPIRequests, MaxAPIBodySize, maxAPIImages),
		apiLookups: make(chan struct{}, maxAPILookups),
	}
}

// Drain turns readiness off, and asks each client to take its next request to
// another connection. Requests are still answered.
func (s *Server) Drain() { s.draining.Store(true) }

// Handler serves the selected routes.
func (s *Server) Handler(routes Routes) http.Handler {
	engine := gin.New()
	engine.HandleMethodNotAllowed, engine.RedirectTrailingSlash = true, false
	_ = engine.SetTrustedProxies(nil) // cannot fail for nil
	engine.Use(s.supervise)
	engine.NoRoute(func(c *gin.Context) { s.reject(c, http.StatusNotFound, "this port has no such route") })
	engine.NoMethod(func(c *gin.Context) {
		s.reject(c, http.StatusMethodNotAllowed, "this route takes "+c.Writer.Header().Get("Allow"))
	})
	engine.GET("/healthz", func(c *gin.Context) { c.String(http.StatusOK, "ok\n") })
	engine.GET("/readyz", s.readiness)
	if routes.Metrics {
		engine.GET("/metrics", gin.WrapH(s.Recorder.Handler()))
	}
	if routes.Profiles {
		engine.GET("/debug/pprof/:name", func(c *gin.Context) {
			if c.Param("name") == "profile" {
				pprof.Profile(c.Writer, c.Request)
			} else {
				pprof.Index(c.Writer, c.Request)
			}
		})
	}
	if routes.Admission {
		group := engine.Group("/", s.admitCaller)
		group.POST("/mutate", s.within(s.admission, s.mutate))
		group.POST("/validate", s.within(s.admission, s.validate))
		group.POST("/", s.within(s.admission, s.validate))
		group.POST("/image_policy", s.within(s.admission, s.imagePolicy))
		if s.RuleSets != nil {
			group.POST("/rulesets", s.within(s.api, s.admitRuleSet)) // compiling conditions must take no pod's room
		}
	}
	if routes.API {
		engine.GET("/openapi.json", func(c *gin.Context) { c.Data(http.StatusOK, jsonType, api.OpenAPI) })
		engine.GET("/v1/resolve", s.withAccess(s.resolveOne))
		engine.POST("/v1/resolve", s.withAccess(s.resolveBatch))
		engine.GET("/v1/policy", s.withAccess(s.showPolicy))
	}
	return engine
}

// supervise stands in for Gin's recovery, whose request dump could show a login.
func (s *Server) supervise(c *gin.Context) {
	defer func() {
		if cause := recover(); cause != nil {
			s.Log.Error("panic", "route", c.FullPath(), "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			s.reject(c, http.StatusInternalServerError, "internal error; pinner's log has the cause")
		}
	}()
	if s.draining.Load() {
		c.Header("Connection", "close")
	}
	c.Next()
}

func (s *Server) readiness(c *gin.Context) {
	missing := s.WaitingFor()
	switch {
	case s.draining.Load():
		c.String(http.StatusServiceUnavailable, "shutting down\n")
	case missing != "":
		c.String(http.StatusServiceUnavailable, "waiting for %s\n", missing)
	default:
		c.String(http.StatusOK, "ok\n")
	}
}

// decided completes a decision, counts it and records it.
func (s *Server) decided(d *record.Decision, pol *policy.Policy, began time.Time) {
	d.Kind, d.Time, d.PolicyRevision = record.KindDecision, began.UTC(), pol.Revision
	d.RuleSets = pol.In(d.Namespace).TeamRevisions
	s.Recorder.Observe(d, time.Since(began))
	s.Recorder.Write(d)
}
