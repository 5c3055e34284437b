package registry

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"strings"
)

const (
	// The unsigned hints at a predicate type: a bundle's, and that of a layer of the .att tag.
	bundleHint = "dev.sigstore.bundle.predicateType"
	layerHint  = "predicateType"
	// signaturePredicate is the predicate type of a signature in a bundle.
	signaturePredicate = "https://sigstore.dev/cosign/sign/v1"

	signatureLayer   = "application/vnd.dev.cosign.simplesigning.v1+json"
	attestationLayer = "application/vnd.dsse.envelope.v1+json"
	cosignReferrer   = "application/vnd.dev.cosign.artifact.sig.v1+json"
	notationReferrer = "application/vnd.cncf.notary.signature"
	// emptyType is what the fallback tag calls a bundle.
	emptyType = "application/vnd.oci.empty.v1+json"

	// An entry that cosign writes has up to six annotations, and about 10 KiB.
	maxDescriptorSize = 256 << 10
	maxAnnotations    = 64
)

var bundleType = regexp.MustCompile(`^application/vnd\.dev\.sigstore\.bundle(\.v0\.[1-3]\+json|\+json; ?version=0\.[1-3])$`)

// likelihood is how much an entry looks like a signature.
type likelihood int

const (
	foreign likelihood = iota
	unlabelled
	labelledBundle
	labelledSignature
)

// likelihood is for a referrer.
func (e Entry) likelihood() likelihood {
	hint := e.Annotations[bundleHint]
	switch {
	case hint == signaturePredicate, e.ArtifactType == cosignReferrer, e.ArtifactType == notationReferrer:
		return labelledSignature
	case hint != "", bundleType.MatchString(e.ArtifactType):
		return labelledBundle
	case e.ArtifactType == "", e.ArtifactType == emptyType:
		return unlabelled
	}
	return foreign
}

// listing is an index or a manifest.
type listing struct {
	Manifests   descriptors `json:"manifests"`
	Layers      descriptors `json:"layers"`
	Annotations struct {
		Hint string `json:"dev.sigstore.bundle.predicateType"`
	} `json:"annotations"`
}

// descriptors is a list that survives a malformed entry, and keeps no more than MaxDescriptors.
type descriptors struct {
	valid                []Entry
	hasMalformed, isLong bool
}

func (ds *descriptors) UnmarshalJSON(list []byte) error {
	*ds = descriptors{}
	decoder := json.NewDecoder(bytes.NewReader(list))
	if start, err := decoder.Token(); err != nil || start != nil && start != json.Delim('[') {
		return errors.New("not a list")
	}
	for read := 0; decoder.More(); read++ {
		if read == MaxDescriptors {
			ds.isLong = true
			break
		}
		var entry json.RawMessage
		if err := decoder.Decode(&entry); err != nil {
			return err
		}
		if d, ok := parseDescriptor(entry); ok {
			ds.valid = append(ds.valid, d)
		} else {
			ds.hasMalformed = true
		}
	}
	return nil
}

func parseDescriptor(entry []byte) (Entry, bool) {
	var d Entry
	if len(entry) > maxDescriptorSize || json.Unmarshal(entry, &d) != nil {
		return Entry{}, false
	}
	return d, d.Digest.Validate() == nil && d.Size >= 0 && len(d.Annotations) <= maxAnnotations
}

var nextLink = regexp.MustCompile(`<([^<>]*)>[^<]*;\s*(?i:rel\s*=\s*(?:next\b|"(?:[^"]* )?next[ "]))`)

// nextPage reads the Link headers of a page of the list that starts at first. It returns nil after the
// last page, and reports false for a link that leads anywhere but to more of them.
func nextPage(first, page *url.URL, links []string) (*url.URL, bool) {
	match := nextLink.FindStringSubmatch(strings.Join(links, ","))
	if match == nil {
		return nil, true
	}
	link, err := page.Parse(match[1])
	if err != nil {
		return nil, false
	}
	next := new(*first)
	if link.Scheme != next.Scheme || !strings.EqualFold(link.Host, next.Host) || link.Path != next.Path {
		return nil, false
	}
	next.RawQuery = link.RawQuery
	if query := link.Query(); first.Query().Has("ns") {
		query.Set("ns", first.Query().Get("ns"))
		next.RawQuery = query.Encode()
	}
	return next, true
}
