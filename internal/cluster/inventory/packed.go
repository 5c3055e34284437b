package inventory

import (
	"math"
	"slices"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/s2"

	"pinner.dev/pinner/internal/cluster/pin"
	"pinner.dev/pinner/internal/cluster/workload"
)

// packed holds the exported fields of a T in a third of their memory, and gives the collector no
// pointers to follow. Equal values pack alike. It never leaves the process.
type packed[T any] string

func pack[T any](value *T) packed[T] { return packed[T](typical.Encode(nil, encode(value))) }

func (p packed[T]) unpack() *T {
	value := new(T)
	must(value, decoding.Unmarshal(must(typical.Decode(nil, []byte(p))), value))
	return value
}

func encode[T any](value *T) []byte { return must(encoding.Marshal(value)) }

// must is for errors that only a type which cannot be packed would cause.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	encoding = must(cbor.EncOptions{Sort: cbor.SortCanonical, Time: cbor.TimeRFC3339Nano}.EncMode())
	decoding = must(cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32}.DecMode())

	// typical has the text that most objects share, so that none has to hold it.
	typical = s2.MakeDict(slices.Concat(
		encode(&controller{Template: typicalTemplate, Kind: workload.ReplicaSet, Owner: workload.Owner{APIVersion: "apps/v1", Kind: "Deployment", Controller: true}}),
		encode(&podState{Pod: Pod{
			Template: typicalTemplate, Controller: workload.Owner{APIVersion: "apps/v1", Kind: "ReplicaSet", Controller: true}, Owner: pin.Owner{Kind: workload.ReplicaSet},
		}}),
	), nil)
	typicalTemplate = Template{
		Images: []workload.Image{{Field: workload.InitContainers}, {Field: workload.Containers}}, Logins: Logins{Account: "default"}, IsSelected: true,
		LabelKeys: " app app.kubernetes.io/component app.kubernetes.io/instance app.kubernetes.io/managed-by app.kubernetes.io/name app.kubernetes.io/part-of app.kubernetes.io/version helm.sh/chart pod-template-hash ",
	}
)
