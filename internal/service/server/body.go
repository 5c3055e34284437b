package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"

	"github.com/gin-gonic/gin"

	"pinner.dev/pinner/internal/cluster/workload"
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func takeBuffer() *bytes.Buffer {
	buffer, _ := buffers.Get().(*bytes.Buffer)
	buffer.Reset()
	return buffer
}

// releaseBuffer keeps no buffer that a large reply has grown.
func releaseBuffer(buffer *bytes.Buffer) {
	if buffer.Cap() <= 4*smallBody {
		buffers.Put(buffer)
	}
}

// within runs a handler under a budget.
func (s *Server) within(b *budget, handle func(*gin.Context, *claim)) gin.HandlerFunc {
	return func(c *gin.Context) {
		held := claim{budget: b}
		defer held.release()
		if c.Request.Method == http.MethodGet { // the others begin in decodeBody
			if err := held.begin(c.Request); err != nil {
				s.reject(c, http.StatusTooManyRequests, err.Error())
				return
			}
		}
		handle(c, &held)
	}
}

// decodeBody passes the body to decode, which must not keep it, and which returns
// its number of images. If anything fails, it answers the request and reports false.
func (s *Server) decodeBody(c *gin.Context, held *claim, decode func([]byte) (int, error)) bool {
	buffer := takeBuffer()
	defer releaseBuffer(buffer)
	body, err := held.read(c.Request, buffer)
	if err == nil {
		err = held.decode(c.Request, body, decode)
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
		return true
	case tooLarge:
		s.reject(c, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d MiB", held.maxBody>>20))
	case errors.Is(err, workload.ErrTooMany):
		s.reject(c, http.StatusRequestEntityTooLarge, err.Error())
	case errors.Is(err, errOverloaded):
		s.reject(c, http.StatusTooManyRequests, err.Error())
	case errors.Is(err, os.ErrDeadlineExceeded):
		s.reject(c, http.StatusRequestTimeout, fmt.Sprintf("the request took more than %s to arrive", ReadTimeout))
	default:
		s.reject(c, http.StatusBadRequest, err.Error())
	}
	return false
}

func (c *claim) decode(req *http.Request, body []byte, decode func([]byte) (int, error)) error {
	if err := c.begin(req); err != nil {
		return err
	}
	if len(body) >= smallBody {
		c.decoding.Lock()
		defer c.decoding.Unlock()
	}
	images, err := decode(bytes.TrimPrefix(body, []byte("\ufeff")))
	if err != nil {
		return err
	}
	return c.takeImages(images)
}

// read uses pooled for a small body. One of unknown length counts as small until
// it turns out not to be, and then as the largest.
func (c *claim) read(req *http.Request, pooled *bytes.Buffer) ([]byte, error) {
	size := req.ContentLength
	if size > c.maxBody {
		return nil, &http.MaxBytesError{Limit: c.maxBody}
	}
	if size < smallBody {
		pooled.Grow(int(size) + bytes.MinRead)
		n, err := pooled.ReadFrom(io.LimitReader(req.Body, smallBody))
		switch {
		case err == nil && n == 0:
			return nil, errors.New("the body is empty")
		case err != nil || n < smallBody:
			return pooled.Bytes(), err
		}
		size = c.maxBody
	}
	if err := c.take(&c.largeBodies, size); err != nil {
		return nil, err
	}
	large := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := large.ReadFrom(http.MaxBytesReader(nil, io.NopCloser(io.MultiReader(pooled, req.Body)), c.maxBody))
	return large.Bytes(), err
}
