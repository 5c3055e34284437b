package trust

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"
	"github.com/goccy/go-json/v2"

	"pinner.dev/pinner/internal/image"
)

// vexDocument is what pinner reads of OpenVEX.
type vexDocument struct {
	Timestamp  time.Time `json:"timestamp"`
	Statements []struct {
		// Vulnerability is a name in early versions, and later an object.
		Vulnerability jsontext.Value   `json:"vulnerability"`
		Products      []jsontext.Value `json:"products"`
		Status        string           `json:"status"`
		Timestamp     time.Time        `json:"timestamp"`
	} `json:"statements"`
}

// clearedBy lists the vulnerabilities of an image that each of the documents calls fixed or not affected.
func clearedBy(documents []*statement, pinned image.Ref) []string {
	var cleared []string
	for i, s := range documents {
		if own := clearedIn(s.predicate, pinned); i == 0 {
			cleared = slices.Collect(maps.Keys(own))
		} else {
			cleared = slices.DeleteFunc(cleared, func(name string) bool { return !own[name] })
		}
	}
	return cleared
}

// clearedIn lets a later statement override an earlier one.
func clearedIn(predicate []byte, pinned image.Ref) map[string]bool {
	var document vexDocument
	if json.Unmarshal(predicate, &document) != nil {
		return nil
	}
	cleared, decided := map[string]bool{}, map[string]time.Time{}
	for _, s := range document.Statements {
		var vulnerability struct {
			Name    string   `json:"name"`
			Aliases []string `json:"aliases"`
		}
		if json.Unmarshal(s.Vulnerability, &vulnerability.Name) != nil && json.Unmarshal(s.Vulnerability, &vulnerability) != nil ||
			s.Products != nil && !slices.ContainsFunc(s.Products, func(product jsontext.Value) bool { return mayName(product, pinned) }) {
			continue
		}
		for _, name := range append(vulnerability.Aliases, vulnerability.Name) {
			if at := cmp.Or(s.Timestamp, document.Timestamp); !at.Before(decided[name]) {
				cleared[name], decided[name] = s.Status == "not_affected" || s.Status == "fixed", at
			}
		}
	}
	maps.DeleteFunc(cleared, func(_ string, isCleared bool) bool { return !isCleared })
	return cleared
}

var (
	productDigest = regexp.MustCompile(`(?i)sha256(?::|%3A)([0-9a-f]{64})`)
	productImage  = regexp.MustCompile(`^pkg:(?:oci|docker)/([^@?#]+)`)
)

// mayName is false for a product that is another digest or another image. One document often covers several.
func mayName(product jsontext.Value, pinned image.Ref) bool {
	var named struct {
		ID          string `json:"@id"`
		Identifiers struct {
			PURL string `json:"purl"`
		} `json:"identifiers"`
		Hashes map[string]string `json:"hashes"`
	}
	if json.Unmarshal(product, &named.ID) != nil && json.Unmarshal(product, &named) != nil {
		return false
	}
	id := cmp.Or(named.Identifiers.PURL, named.ID)
	if match := productDigest.FindStringSubmatch(id); match != nil {
		return strings.EqualFold(match[1], pinned.Digest().Encoded())
	}
	isPackage := strings.HasPrefix(id, "pkg:")
	if match := productImage.FindStringSubmatch(id); match != nil {
		id, isPackage = match[1], false
	}
	if hash := named.Hashes["sha-256"]; hash != "" && !isPackage {
		return strings.EqualFold(hash, pinned.Digest().Encoded())
	}
	name, _, _ := strings.Cut(path.Base(id), ":")
	return isPackage || name == path.Base(pinned.Name())
}
