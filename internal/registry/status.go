package registry

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"time"

	json "github.com/goccy/go-json/v2"
)

const (
	// Docker Hub's quota window; a longer wait is taken for a mistake.
	maxRetryAfter = 6 * time.Hour
	maxErrorBody  = 16 << 10
)

// errorCode is the only text of a registry's that reaches a message: a short word of capitals.
var errorCode = regexp.MustCompile(`^[A-Z][A-Z_]{2,39}$`)

// usualCodes say no more than their status does.
var usualCodes = map[int]string{http.StatusNotFound: "MANIFEST_UNKNOWN", http.StatusUnauthorized: "UNAUTHORIZED"}

// statusError is an unwelcome status, without the body that came with it.
type statusError struct {
	status     int
	code       string
	retryAfter time.Duration
	// isPlain404 is set for a 404 with neither a registry's header nor its list of errors.
	isPlain404 bool
	// onwardHost is set if another host than the registry has asked to try again.
	onwardHost string
}

func (e *statusError) Error() string { return fmt.Sprintf("HTTP %d", e.status) }

// isPassing is true for the statuses that containerd retries at once.
func (e *statusError) isPassing() bool {
	switch e.status {
	case http.StatusRequestTimeout, http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return e.retryAfter == 0
	}
	return false
}

// statusErrorOf reads the start of a response's body.
func statusErrorOf(resp *http.Response) *statusError {
	var body struct {
		Errors []struct {
			Code string `json:"code"`
		} `json:"errors"`
	}
	_ = json.UnmarshalRead(io.LimitReader(resp.Body, maxErrorBody), &body) // any other body has no code
	e := &statusError{status: resp.StatusCode}
	if len(body.Errors) > 0 && errorCode.MatchString(body.Errors[0].Code) && body.Errors[0].Code != usualCodes[e.status] {
		e.code = body.Errors[0].Code
	}
	e.isPlain404 = e.status == http.StatusNotFound && len(body.Errors) == 0 && resp.Header.Get("Docker-Distribution-Api-Version") == ""
	return e
}

// asksToTryAgain reports whether a status says nothing about what was asked for.
func asksToTryAgain(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

// retryAfter is 0 if the response names no pause. Only a 429 can ask for a long one:
// a 5xx often passes on the word of a proxy cache's upstream.
func retryAfter(resp *http.Response, now time.Time) time.Duration {
	header := resp.Header.Get("Retry-After")
	var pause time.Duration
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		pause = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		pause = at.Sub(now)
	} else if pause, err = time.ParseDuration(header); err != nil { // some write a unit, as in 1.2ms
		return 0
	}
	if resp.StatusCode == http.StatusTooManyRequests {
		return min(max(pause, leastPause), maxRetryAfter)
	}
	if pause <= leastPause {
		return 0
	}
	return min(pause, CutOffFor)
}
