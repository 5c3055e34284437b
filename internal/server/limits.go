package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/semaphore"

	"pinner.dev/pinner/internal/registry"
	"pinner.dev/pinner/internal/workload"
)

const (
	// MaxBodySize holds two objects of the API server's 3 MiB, with escaping.
	MaxBodySize = 16 << 20
	// MaxAPIBodySize holds a full batch of the longest references.
	MaxAPIBodySize = 2 << 20
	// MaxAdmissionRequests is above what three API servers run at once by default.
	MaxAdmissionRequests = 2048
	// MaxAPIRequests bounds the requests under way at /v1.
	MaxAPIRequests = 128
	// MaxHeaderSize bounds a request's line and headers.
	MaxHeaderSize = 32 << 10
	// ReadTimeout is how long a client may take to send a request.
	ReadTimeout = 10 * time.Second

	// maxAPILookups leaves half of each registry's turns to admission.
	maxAPILookups = registry.MaxLookupsPerHost / 2
	apiTimeout    = time.Minute
	// Bodies up to this size, which is nearly all, are read into pooled buffers.
	smallBody = 64 << 10
	// Larger ones share memory for this many of the largest.
	largeBodies = 2
)

// HTTPServer returns a server with pinner's limits on connections.
func HTTPServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler:      handler,
		ReadTimeout:  ReadTimeout,
		WriteTimeout: apiTimeout + 2*ReadTimeout,
		// Longer than the API server's 90 s, so that it is the one to hang up and
		// never sends a request into a connection that is closing.
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: MaxHeaderSize,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

// budget bounds the requests under way and the memory of their bodies.
type budget struct {
	maxRequests, maxBody int64
	requests             atomic.Int64
	large                *semaphore.Weighted
}

func newBudget(maxRequests, maxBody int64) *budget {
	return &budget{maxRequests: maxRequests, maxBody: maxBody, large: semaphore.NewWeighted(largeBodies * maxBody)}
}

func (s *Server) limit(b *budget) gin.HandlerFunc {
	return func(c *gin.Context) {
		defer b.requests.Add(-1)
		if b.requests.Add(1) > b.maxRequests {
			s.reject(c, http.StatusTooManyRequests, fmt.Sprintf("%d requests are under way; try again, or add replicas", b.maxRequests))
			return
		}
		c.Next()
	}
}

var (
	errNoMemory = errors.New("too many large requests are under way; try again")
	buffers     = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// decodeBody passes the body to decode, which must not keep it. If that or the
// reading fails, it answers the request and reports false.
func (s *Server) decodeBody(c *gin.Context, b *budget, decode func([]byte) error) bool {
	err := b.read(c.Request, decode)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
		return true
	case tooLarge:
		s.reject(c, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d MiB", b.maxBody>>20))
	case errors.Is(err, workload.ErrTooMany):
		s.reject(c, http.StatusRequestEntityTooLarge, err.Error())
	case errors.Is(err, errNoMemory):
		s.reject(c, http.StatusTooManyRequests, err.Error())
	case errors.Is(err, os.ErrDeadlineExceeded):
		s.reject(c, http.StatusRequestTimeout, fmt.Sprintf("the request took more than %s to arrive", ReadTimeout))
	default:
		s.reject(c, http.StatusBadRequest, err.Error())
	}
	return false
}

func (b *budget) read(req *http.Request, decode func([]byte) error) error {
	if req.ContentLength > b.maxBody {
		return &http.MaxBytesError{Limit: b.maxBody}
	}
	buffer, _ := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(io.LimitReader(req.Body, smallBody-bytes.MinRead)); err != nil {
		return err
	}
	if buffer.Len() == smallBody-bytes.MinRead {
		size := req.ContentLength
		if size < 0 {
			size = b.maxBody
		}
		if !b.large.TryAcquire(size) {
			return errNoMemory
		}
		defer b.large.Release(size)
		start := buffer
		buffer = bytes.NewBuffer(make([]byte, 0, max(req.ContentLength, smallBody)+bytes.MinRead))
		if _, err := buffer.ReadFrom(http.MaxBytesReader(nil, io.NopCloser(io.MultiReader(start, req.Body)), b.maxBody)); err != nil {
			return err
		}
	}
	if buffer.Len() == 0 {
		return errors.New("the body is empty")
	}
	return decode(bytes.TrimPrefix(buffer.Bytes(), []byte("\ufeff")))
}
