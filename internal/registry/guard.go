package registry

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"
)

var errInternalAddress = errors.New("internal address")

// guard keeps a pod's author, or a public registry, from aiming pinner at the
// network that it runs in.
type guard struct{ options *Options }

// dial connects to the very addresses that it checked, so that a second DNS
// answer cannot differ from the first.
func (g guard) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, g.options.limits().connect)
	defer cancel()
	addrs, err := g.publicAddrs(ctx, host)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(addrs, func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() })
	err = &net.DNSError{Name: host, IsNotFound: true}
	for i, addr := range addrs {
		share := max(g.options.limits().connect/time.Duration(len(addrs)-i), time.Second)
		attempt, cancel := context.WithTimeout(ctx, share)
		var conn net.Conn
		conn, err = g.options.Dial(attempt, network, net.JoinHostPort(addr.Unmap().String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// refusesProxied vets a host that a proxy will resolve. Where only the proxy can
// resolve public names, the rest is up to the proxy's own rules.
func (g guard) refusesProxied(ctx context.Context, host string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := g.publicAddrs(ctx, host)
	return errors.Is(err, errInternalAddress)
}

func (g guard) publicAddrs(ctx context.Context, host string) ([]netip.Addr, error) {
	literal, err := netip.ParseAddr(host)
	addrs := []netip.Addr{literal}
	if err != nil {
		if addrs, err = g.options.LookupIP(ctx, "ip", host); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(addrs, isInternal) {
		return nil, errInternalAddress
	}
	return addrs, nil
}

var (
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
	// Ranges that the standard library calls global and clusters use privately.
	alsoInternal = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("64:ff9b:1::/48"),
		netip.MustParsePrefix("fec0::/10"),
	}
)

func isInternal(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return !addr.IsGlobalUnicast() || addr.IsPrivate() ||
		slices.ContainsFunc(alsoInternal, func(p netip.Prefix) bool { return p.Contains(addr) })
}
