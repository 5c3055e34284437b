package server

import (
	"cmp"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"
	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/service/api"
)

const (
	jsonType    = "application/json"
	problemType = "application/problem+json"
)

func reply[T any](c *gin.Context, status int, contentType string, value T) {
	body := takeBuffer()
	defer releaseBuffer(body)
	err := json.MarshalWriteOf(body, value)
	if err != nil { // a query that is echoed need not be UTF-8; allowing that costs a second pass
		body.Reset()
		err = json.MarshalWriteOf(body, value, jsontext.AllowInvalidUTF8(true))
	}
	if err != nil {
		panic(err) // a reply type that cannot be encoded
	}
	header := c.Writer.Header()
	header["Content-Type"] = []string{contentType}
	header["Content-Length"] = []string{strconv.Itoa(body.Len())}
	c.Writer.WriteHeader(status)
	_, _ = c.Writer.Write(body.Bytes()) // a client that has left needs no answer
}

// prefersPlainText reads an Accept header; among equals the first wins. Gin's
// negotiation passes over the weights.
func prefersPlainText(accept string) bool {
	plain, best := false, 0.0
	for item := range strings.SplitSeq(accept, ",") {
		mediaType, params, _ := mime.ParseMediaType(item) // a malformed item matches nothing
		weight, _ := strconv.ParseFloat(cmp.Or(params["q"], "1"), 64)
		isPlain := mediaType == gin.MIMEPlain || mediaType == "text/*"
		if weight > best && (isPlain || mediaType == jsonType || mediaType == "application/*" || mediaType == "*/*") {
			plain, best = isPlain, weight
		}
	}
	return plain
}

func problem(c *gin.Context, p api.Problem) {
	p.Type, p.Title = "about:blank", http.StatusText(p.Status)
	reply(c, p.Status, problemType, p)
	c.Abort()
}

var rejections = map[int]string{
	http.StatusUnauthorized: "Unauthenticated", http.StatusForbidden: "Forbidden", http.StatusRequestEntityTooLarge: "TooLarge",
	http.StatusTooManyRequests: "Overloaded", http.StatusInternalServerError: "InternalError", http.StatusServiceUnavailable: string(image.Unavailable),
}

// reject answers a request that never got as far as an image.
func (s *Server) reject(c *gin.Context, status int, detail string) {
	if status == http.StatusTooManyRequests {
		c.Header("Retry-After", "1") // the API server retries within its timeout
	}
	const longest = 1024 // decoders quote the input
	detail = detail[:min(len(detail), longest)]
	s.Recorder.Rejected(status)
	s.Log.Debug("request rejected", "route", c.FullPath(), "status", status, "detail", detail)
	problem(c, api.Problem{Status: status, Detail: detail, Reason: cmp.Or(rejections[status], "BadRequest")})
}
