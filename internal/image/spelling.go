package image

import (
	"cmp"
	"strings"
)

// Spellings has the hosts that a pod writes otherwise than a Ref does, by host/path.
// A node matches pull secrets to the host as it is written, so for it
// "Reg.example" is not "reg.example", nor "registry-1.docker.io" Docker Hub.
type Spellings map[string]string

// Note remembers the host of a reference if a node would tell it from the Ref's.
func (s *Spellings) Note(written string) {
	host, _, _ := strings.Cut(written, "/")
	if host == CanonicalHost(host) || host == "index.docker.io" { // the one alias that a node folds
		return
	}
	if ref, problem := Parse(written); problem == nil && ref.Host() == CanonicalHost(host) && len(host) < len(written) {
		if *s == nil {
			*s = Spellings{}
		}
		(*s)[ref.Name()] = host
	}
}

// Host is host in the pod's spelling for that repository.
func (s Spellings) Host(host, path string) string {
	if s == nil {
		return host
	}
	return cmp.Or(s[host+"/"+path], host)
}

// Format is ref with its host in the spelling of written, if that is a noted one.
func (s Spellings) Format(ref Ref, written string) string {
	text := ref.String()
	if s[ref.Name()] == "" {
		return text
	}
	var own Spellings // a pod can write one repository in two ways
	own.Note(written)
	return own.Host(ref.Host(), ref.Path()) + text[len(ref.Host()):]
}
