package credentials

type onward struct {
	host  string
	login Login
}

// WithOnward adds the login for a host that the registry redirects to. The pair has
// an identity of its own, since it sees more than either login does.
func (l Login) WithOnward(host string, other Login) Login {
	l.Identity += Identity(" "+host+" ") + other.Identity
	l.Fingerprint += Fingerprint(" "+host+" ") + other.Fingerprint
	l.onward = &onward{host: host, login: other}
	return l
}

// Onward is the login that WithOnward added for host, or else the anonymous one.
func (l Login) Onward(host string) Login {
	if l.onward == nil || l.onward.host != host {
		return Login{}
	}
	return l.onward.login
}
