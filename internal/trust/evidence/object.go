package evidence

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/image"
)

// Resource is the ImageEvidence resource.
var Resource = kube.Resource{APIVersion: "pinner.dev/v1alpha1", Plural: "imageevidences"}

const (
	// MaxContent bounds one image's content, before compression.
	MaxContent = 64 << 20
	// MaxParts bounds the objects that hold one image's content.
	MaxParts = 32
	// partSize is 1 MiB in base64. etcd takes 1.5 MiB by default.
	partSize = 768 << 10
	// rootPrefix starts the names that the collector leaves.
	rootPrefix = "trusted-root-"
)

// object is an ImageEvidence.
type object struct {
	metav1.TypeMeta
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Part  int    `json:"part"`
		Parts int    `json:"parts"`
		Data  []byte `json:"data"`
	} `json:"spec"`
}

type metadata struct {
	Name            string      `json:"name"`
	ResourceVersion string      `json:"resourceVersion,omitempty"`
	Annotations     annotations `json:"annotations"`
}

// annotations hold all that the collector reads, which spares it the data. They are
// strings, so that one object with a damaged value cannot fail a whole list.
type annotations struct {
	// Repository and Digest are empty for a trusted root.
	Repository string        `json:"pinner.dev/repository,omitempty"`
	Digest     digest.Digest `json:"pinner.dev/digest,omitempty"`
	// Head is empty in a head.
	Head string `json:"pinner.dev/head,omitempty"`
	// Checksum is of the data of all the parts.
	Checksum      digest.Digest `json:"pinner.dev/checksum"`
	Bytes         string        `json:"pinner.dev/bytes"`
	WrittenAt     timestamp     `json:"pinner.dev/written-at"`
	UnneededSince timestamp     `json:"pinner.dev/unneeded-since,omitempty"`
}

type timestamp string

func stamp(t time.Time) timestamp { return timestamp(t.UTC().Format(time.RFC3339)) }

// time is zero for a timestamp that is empty or damaged.
func (t timestamp) time() time.Time {
	parsed, _ := time.Parse(time.RFC3339, string(t))
	return parsed
}

// subject is what some content is about.
type subject struct {
	head       string
	repository string
	digest     digest.Digest
}

// imageSubject is part of the stored format: replicas of every release must agree on it.
// team is empty for the platform's rules.
func imageSubject(ref image.Ref, team string) subject {
	name := "image-" + digest.FromString(strings.TrimSpace(ref.Name() + "@" + ref.Digest().String() + " " + team)).Encoded()[:40]
	return subject{head: name, repository: ref.Name(), digest: ref.Digest()}
}

func rootSubject(id string) subject { return subject{head: rootPrefix + id} }

// partName is the name of any part but the first. The checksum must be valid.
func partName(head string, checksum digest.Digest, part int) string {
	return fmt.Sprintf("%s-%s-%d", head, checksum.Encoded()[:16], part)
}

// pack returns the objects that hold content, the head first.
func pack(about subject, content []byte, now time.Time) ([]*object, error) {
	if len(content) > MaxContent {
		return nil, fmt.Errorf("%w: it is over %d MiB; attach fewer or smaller attestations", ErrTooLarge, MaxContent>>20)
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, err := compressor.Write(content)
	if err = errors.Join(err, compressor.Close()); err != nil {
		return nil, err
	}
	chunks := slices.Collect(slices.Chunk(packed.Bytes(), partSize))
	if len(chunks) > MaxParts {
		return nil, fmt.Errorf("%w: it is over %d MiB when compressed; attach fewer or smaller attestations", ErrTooLarge, MaxParts*partSize>>20)
	}
	checksum := digest.FromBytes(packed.Bytes())
	var parts []*object
	for i, chunk := range chunks {
		part := &object{TypeMeta: metav1.TypeMeta{APIVersion: Resource.APIVersion, Kind: "ImageEvidence"}}
		part.Spec.Part = i + 1
		part.Spec.Parts = len(chunks)
		part.Spec.Data = chunk
		part.Metadata.Name = about.head
		part.Metadata.Annotations = annotations{
			Repository: about.repository, Digest: about.digest, Checksum: checksum,
			Bytes: fmt.Sprint(base64.StdEncoding.EncodedLen(len(chunk))), WrittenAt: stamp(now),
		}
		if i > 0 {
			part.Metadata.Name = partName(about.head, checksum, i+1)
			part.Metadata.Annotations.Head = about.head
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// otherParts names the rest of a head's set. A damaged head has none.
func (o *object) otherParts() []string {
	checksum := o.Metadata.Annotations.Checksum
	if checksum.Validate() != nil || o.Spec.Parts > MaxParts {
		return nil
	}
	var names []string
	for part := 2; part <= o.Spec.Parts; part++ {
		names = append(names, partName(o.Metadata.Name, checksum, part))
	}
	return names
}

// unpack gives ErrNone for data that pack did not make.
func unpack(packed []byte, checksum digest.Digest) ([]byte, error) {
	if digest.FromBytes(packed) != checksum {
		return nil, ErrNone
	}
	decompressor, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, ErrNone
	}
	content, err := io.ReadAll(io.LimitReader(decompressor, MaxContent+1))
	if err != nil || len(content) > MaxContent {
		return nil, ErrNone
	}
	return content, nil
}
