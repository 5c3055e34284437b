package server

import (
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/gin-gonic/gin"

	"pinner.dev/pinner/internal/cache"
)

// maxFamiliar is far above the number of addresses that an API server calls from.
const maxFamiliar = 1024

// loopback is no pod's address.
var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Callers tells a tenant's pod from the API server by its address. The API server calls from the host's
// network, through an agent in an exempt namespace, or from an address that is no pod's. In doubt, a caller is served.
type Callers struct {
	// NamespacesAt is as in inventory.Inventory.
	NamespacesAt func(netip.Addr) (namespaces []string, isSure bool)
	Exempt       []string
	// Wait is how long a new address is held while it may be that of a pod which its node has not reported yet.
	Wait time.Duration

	// familiar has the time from which each address is served with no wait.
	familiar cache.Cache[netip.Addr, time.Time]
}

// tenantAt returns the namespace of the pod that is calling, or "" if the caller is to be served.
// The wait does not end with the request: a caller that closes its half of the connection would still be judged.
func (cs *Callers) tenantAt(address netip.Addr) (tenant string, waited time.Duration) {
	const pause = 20 * time.Millisecond
	for ; ; waited += pause {
		namespaces, isSure := cs.NamespacesAt(address)
		if namespaces != nil {
			cs.familiar.Remove(address) // another pod will have it next
			if slices.ContainsFunc(namespaces, func(name string) bool { return slices.Contains(cs.Exempt, name) }) {
				return "", waited
			}
			return namespaces[0], waited
		}
		from, isKnown := cs.familiar.Stale(address)
		if !isKnown {
			if from.Value = time.Now(); !isSure && address != loopback {
				from.Value = from.Value.Add(cs.Wait)
			}
			cs.familiar.Put(address, from.Value, 0)
		}
		if isSure || time.Until(from.Value) <= 0 {
			return "", waited
		}
		time.Sleep(pause)
	}
}

type waitedKey struct{}

// arrival is when a request came, before any wait in admitCaller.
func arrival(c *gin.Context) time.Time { return time.Now().Add(-c.GetDuration(waitedKey{})) }

// admitCaller guards the admission routes.
func (s *Server) admitCaller(c *gin.Context) {
	if state := c.Request.TLS; state != nil && len(state.VerifiedChains) > 0 {
		return
	}
	if s.RequireClientCert {
		s.reject(c, http.StatusUnauthorized, "this route needs a client certificate signed by --client-ca")
		return
	}
	peer, err := netip.ParseAddrPort(c.Request.RemoteAddr)
	if s.Callers == nil || err != nil {
		return
	}
	tenant, waited := s.Callers.tenantAt(peer.Addr().Unmap())
	if waited > 0 {
		c.Set(waitedKey{}, waited)
	}
	if tenant != "" {
		s.sparingLog.Warn("a pod has called an admission route, and is turned away; if the API server calls through it, exempt its namespace",
			"namespace", tenant, "address", peer.Addr(), "route", c.FullPath())
		s.reject(c, http.StatusForbidden, "this route is for the API server, and the caller is a pod; pods have the resolve API")
	}
}
