package demo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
)

// pushBank pushes 2.0.0, which it signs with a new key as cosign would, and the
// unsigned 2.0.1. It returns the public key in PEM.
func pushBank(ctx context.Context, repository name.Repository) ([]byte, error) {
	signed, errSigned := random.Image(256, 1)
	unsigned, errUnsigned := random.Image(256, 1)
	signer, key, errKey := signature.NewDefaultECDSASignerVerifier()
	if err := cmp.Or(errSigned, errUnsigned, errKey); err != nil {
		return nil, err
	}
	digest, err := signed.Digest()
	if err != nil {
		return nil, err
	}
	payload := fmt.Appendf(nil, `{"critical":{"image":{"docker-manifest-digest":%q},"type":"cosign container image signature"}}`, digest)
	mark, err := signer.SignMessage(bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	signatures, err := mutate.Append(empty.Image, mutate.Addendum{
		Layer:       static.NewLayer(payload, "application/vnd.dev.cosign.simplesigning.v1+json"),
		Annotations: map[string]string{"dev.cosignproject.cosign/signature": base64.StdEncoding.EncodeToString(mark)},
	})
	if err != nil {
		return nil, err
	}
	err = remote.MultiWrite(map[name.Reference]remote.Taggable{
		repository.Tag("2.0.0"):                         signed,
		repository.Tag("2.0.1"):                         unsigned,
		repository.Tag("sha256-" + digest.Hex + ".sig"): signatures,
	}, remote.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	return cryptoutils.MarshalPublicKeyToPEM(key.Public())
}
