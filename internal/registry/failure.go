package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/registry/credentials"
)

// failure is a Problem with what it means for the gate.
type failure struct {
	*image.Problem
	// strikes count toward cutting a scope off; 0 means that the registry is working.
	strikes int
	// blameless is set if pinner itself gave up, which says nothing about the registry.
	blameless bool
	// passing is set if another try may well succeed at once.
	passing bool
	// retryAfter is the pause that the registry has asked for, if it named one.
	retryAfter time.Duration
	// waitOut is set for a hold that is worth waiting out, and is what is left of it.
	waitOut        time.Duration
	atTokenService bool
	isPlain404     bool
	// cause is the same for all lookups that shared the request which failed.
	cause error
}

func fail(reason image.Reason, format string, args ...any) *failure {
	return &failure{Problem: image.Problemf(reason, format, args...)}
}

func (f *failure) striking(strikes int) *failure {
	f.strikes = strikes
	return f
}

func (f *failure) timedOut() bool { return f.strikes == timeoutStrikes }

// cutOff is the refusal of a lookup that is not tried because of f.
func (f *failure) cutOff() *failure {
	return fail(image.Unavailable, "%s (after repeated failures it is tried only every %s)", f.Detail, CutOffFor)
}

// tokenError is a failure at the token service, as opposed to the registry.
type tokenError struct{ error }

func (e *tokenError) Unwrap() error { return e.error }

// hopError says which host a request could not reach.
type hopError struct {
	host string
	err  error
}

func (e *hopError) Error() string { return e.host + ": " + e.err.Error() }
func (e *hopError) Unwrap() error { return e.err }

// classify words err for the author of a pod. It never repeats the text of an
// error that it does not know, since libraries embed URLs and response bodies.
func classify(err error, t Target, login credentials.Login, timeout time.Duration) *failure {
	if err == nil {
		return nil
	}
	failed := *describe(err, t, login, timeout) // a copy, since lookups share errors
	_, failed.atTokenService = errors.AsType[*tokenError](err)
	return &failed
}

func describe(err error, t Target, login credentials.Login, timeout time.Duration) *failure {
	if known, ok := errors.AsType[*failure](err); ok {
		return known
	}
	if status, ok := errors.AsType[*statusError](err); ok {
		return classifyStatus(status, t, login)
	}
	who, direct := "registry "+t.Host, true
	if hop, ok := errors.AsType[*hopError](err); ok && hop.host != t.url("").Host {
		who, direct = fmt.Sprintf("%s, where registry %s sent pinner,", image.Quote(hop.host), t.Host), false
	}
	switch {
	case errors.Is(err, errInternalAddress) && direct:
		// The caller knows the allow-list, and so adds the next step.
		return fail(image.RegistryNotAllowed, `registry %s has an internal address, which "*" does not cover`, t.Host)
	case errors.Is(err, errInternalAddress):
		return fail(image.Unavailable, "%s has an internal address, and a public or proxied registry may not lead there; check the registry's configuration", who)
	case errors.Is(err, errPlainHTTP):
		return fail(image.Unavailable, "registry %s sent pinner to plain HTTP; correct its external URL, or set plainHTTP under registries.hosts", t.Host)
	case errors.Is(err, errRedirects):
		return fail(image.Unavailable, "registry %s redirected more than %d times; check its configuration", t.Host, MaxRedirects)
	}
	return classifyNetwork(err, who, timeout)
}

func classifyStatus(e *statusError, t Target, login credentials.Login) *failure {
	var f *failure
	switch {
	case e.status == http.StatusNotFound:
		f = fail(image.NotFound, "registry %s has no %s; check the spelling, or push it first", t.Host, t.name())
	case isRefusal(e.status) && login.IsAnonymous():
		f = fail(image.Unauthorized, "registry %s wants a login for %s, or has no such repository; check the name, or add a pull secret or a login", t.Host, t.Path)
	case isRefusal(e.status):
		f = fail(image.Unauthorized, "registry %s refused %s for %s, or has no such repository; check the name and the login", t.Host, login, t.Path)
	case e.status == http.StatusPreconditionFailed: // Harbor's answer to an unsigned or vulnerable image
		f = fail(image.Unauthorized, "registry %s refuses %s by its own policy; see the project's settings there, or use another build", t.Host, t.name())
	case e.status == http.StatusTooManyRequests:
		f = fail(image.RateLimited, "registry %s is limiting requests made with %s; wait, use a login with more quota, or add mirrors under registries.hosts", t.Host, login)
	case e.status >= http.StatusInternalServerError, e.status == http.StatusRequestTimeout:
		f = fail(image.Unavailable, "registry %s answered HTTP %d; try again, or add mirrors under registries.hosts", t.Host, e.status).striking(1)
	default:
		f = fail(image.Unavailable, "registry %s answered HTTP %d, which is no answer to a manifest request; check the host and any proxy in front of it", t.Host, e.status)
	}
	if e.code != "" {
		f.Detail += " (its error code is " + e.code + ")"
	}
	f.retryAfter, f.isPlain404, f.cause = e.retryAfter, e.isPlain404, e
	f.passing = e.isPassing()
	return f
}

func isRefusal(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

func classifyNetwork(err error, who string, timeout time.Duration) *failure {
	unavailable := func(format string, args ...any) *failure {
		return &failure{Problem: image.Problemf(image.Unavailable, format, args...), strikes: 1, cause: err}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "proxyconnect" {
		return unavailable("the proxy for %s cannot be reached; check HTTPS_PROXY and NO_PROXY", who)
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return unavailable("%s cannot be found in DNS; check the spelling, or, if nodes reach it through a mirror or a proxy, set mirrors under registries.hosts or HTTPS_PROXY", who)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return unavailable("%s has a certificate from an unknown authority; set caFile under registries.hosts", who)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return unavailable("%s has a certificate that has expired or is for another name; renew it, or use the name that it was issued for", who)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return unavailable("%s does not speak TLS; if that is meant, set plainHTTP under registries.hosts", who)
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return (&failure{Problem: NoAnswer(who, timeout)}).striking(timeoutStrikes)
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return unavailable("%s refused the connection; check that it is up and that the port is right", who)
	}
	cut := unavailable("the connection to %s failed; try again, and check egress rules and HTTPS_PROXY", who)
	cut.passing = true // the libraries have many errors for a connection that was cut
	return cut
}

// NoAnswer is the Problem of having waited in vain.
func NoAnswer(who string, waited time.Duration) *image.Problem {
	return image.Problemf(image.Unavailable,
		"%s did not answer within %s; try again, and check egress rules, HTTPS_PROXY or mirrors under registries.hosts", who, waited.Round(100*time.Millisecond))
}

// name is path:tag or path@digest.
func (t Target) name() string {
	if isDigest(t.Reference) {
		return t.Path + "@" + t.Reference
	}
	return t.Path + ":" + t.Reference
}
