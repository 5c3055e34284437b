package policy

import (
	"errors"
	"path/filepath"
)

// ParseAt is Parse for the content of the file at path, from whose folder a
// relative caFile starts.
func ParseAt(path string, data []byte) (File, error) {
	file, err := Parse(data)
	for i, h := range file.Registries.Hosts {
		if h.CAFile != "" && !filepath.IsAbs(h.CAFile) {
			file.Registries.Hosts[i].CAFile = filepath.Join(filepath.Dir(path), h.CAFile)
		}
	}
	return file, err
}

// CheckAllowList refuses a policy that would deny every image.
func (p *Policy) CheckAllowList() error {
	if len(p.Registries.Allow) == 0 {
		return errors.New("no registry is allowed; list some under registries.allow, or give --allow, as in --allow docker.io/library,ghcr.io/acme")
	}
	return nil
}
