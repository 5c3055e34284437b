package workload_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"pinner.dev/pinner/internal/cluster/workload"
)

func list(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }

func decodeReview(body []byte) error {
	_, err := workload.DecodeReview(body)
	return err
}

func decodeImageReview(body []byte) error {
	_, err := workload.DecodeImageReview(body)
	return err
}

func TestMaxItems(t *testing.T) {
	const want = "the request is too large: it has more than 20000 containers and volumes, or items in one list"
	type place struct {
		body, item string // the list replaces LIST
		others     int
		decode     func([]byte) error
	}
	places := []place{
		{createPod(`{"spec":{"initContainers":[{}],"containers":[{}],"ephemeralContainers":[{}],"volumes":LIST}}`), "{}", 3, decodeReview},
		{createPod(`{"spec":{"containers":[{}],"imagePullSecrets":LIST}}`), "{}", 0, decodeReview},
		{createPod(`{"spec":{"\u0063ontainers":LIST}}`), "null", 0, decodeReview},
		{createPod(`{"metadata":{"ownerReferences":LIST}}`), "{}", 0, decodeReview},
		{review("", "Pod", "CREATE", `"object":{},"userInfo":{"groups":LIST}`), `""`, 0, decodeReview},
		{review("", "Pod", "UPDATE", `"object":{"spec":{"containers":[{}]}},"oldObject":{"spec":{"containers":LIST}}`), "{}", 0, decodeReview},
		{imageReview(`"spec":{"containers":LIST}`), "{}", 0, decodeImageReview},
	}
	for _, tc := range kinds {
		object := strings.Replace(tc.object, podSpec, `{"containers":LIST}`, 1)
		places = append(places, place{review(tc.group, tc.kind, "CREATE", `"object":`+object), "{}", 0, decodeReview})
	}
	for _, p := range places {
		with := func(n int) error {
			return p.decode([]byte(strings.Replace(p.body, "LIST", list(p.item, n-p.others), 1)))
		}
		if err := with(workload.MaxItems); err != nil {
			t.Errorf("%s at the limit: %v", p.body, err)
		}
		if err := with(workload.MaxItems + 1); !errors.Is(err, workload.ErrTooMany) || err.Error() != want {
			t.Errorf("%s past the limit: %v", p.body, err)
		}
	}
}

func TestOnlyDecodedListsAreLimited(t *testing.T) {
	request := mustDecode(t, createPod(`{"spec":{"containers":[{"image":"a","args":`+list(`""`, 2*workload.MaxItems)+`}]}}`))
	if got := request.Changed(workload.Pod); len(got) != 1 {
		t.Errorf("got %v, want one image", got)
	}
}

func TestLabelLimit(t *testing.T) {
	const want = "the request is too large: it has more than 3 MiB of labels"
	err := decodeReview([]byte(createPod(`{"metadata":{"labels":{"a":"` + strings.Repeat("v", 3<<20) + `"}}}`)))
	if !errors.Is(err, workload.ErrTooMany) || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestLabelsCannotComeInParts(t *testing.T) {
	part := `"labels":{"a":"` + strings.Repeat("v", 2<<20) + `"}`
	for key, object := range map[string]string{
		"labels":   `{"metadata":{` + part + `,` + part + `}}`,
		"metadata": `{"metadata":{` + part + `},"metadata":{` + part + `}}`,
	} {
		want := fmt.Sprintf("the body is not an AdmissionReview: the key %q is repeated", key)
		if err := decodeReview([]byte(createPod(object))); fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// A flaw next to a long list must not get the list decoded. An item of 3 bytes
// decodes to 16 or more, which tells decoding from the reader's own buffers.
func TestFlawsDoNotHideALongList(t *testing.T) {
	objects, texts := list("{}", 500_000), list(`""`, 500_000)
	pod := createPod(`{"spec":{"containers":` + objects + `}}`)
	for name, tc := range map[string]struct {
		body   string
		decode func([]byte) error
	}{
		"no flaw":                   {pod, decodeReview},
		"a stray spec":              {`{"spec":1,` + pod[1:], decodeReview},
		"a stray request":           {imageReview(`"request":1,"spec":{"containers":` + objects + `}`), decodeImageReview},
		"stray volumes":             {imageReview(`"spec":{"volumes":1,"containers":` + objects + `}`), decodeImageReview},
		"a wrong type":              {createPod(`{"spec":{"volumes":1,"containers":` + objects + `}}`), decodeReview},
		"a foreign object":          {review("x.io", "X", "CREATE", `"object":{"spec":1},"userInfo":{"groups":`+texts+`}`), decodeReview},
		"a list that never ends":    {strings.TrimRight(pod, "]}"), decodeReview},
		"a second, short list":      {createPod(`{"spec":{"containers":` + objects + `,"containers":[]}}`), decodeReview},
		"an earlier repeated key":   {createPod(`{"a":1,"a":1,"spec":{"containers":` + objects + `}}`), decodeReview},
		"earlier text is not UTF-8": {createPod(`{"a":"` + "\xff" + `","spec":{"containers":` + objects + `}}`), decodeReview},
	} {
		if growth, err := allocatedPerByte(tc.decode, tc.body); err == nil || growth > 4 {
			t.Errorf("%s: allocated %.1f times the body, with the error %v", name, growth, err)
		}
	}
}

func TestUnreadKeysTakeNoMemory(t *testing.T) {
	var keys strings.Builder
	for i := range 200_000 {
		fmt.Fprintf(&keys, `"%x":0,`, i)
	}
	many := `"status":{` + keys.String() + `"k":0}`
	for name, tc := range map[string]struct {
		body   string
		decode func([]byte) error
	}{
		"a pod":            {createPod(`{` + many + `}`), decodeReview},
		"a foreign object": {review("x.io", "X", "CREATE", `"object":{`+many+`,"spec":1}`), decodeReview},
		"an ImageReview":   {imageReview(`"spec":{},` + many), decodeImageReview},
	} {
		if growth, err := allocatedPerByte(tc.decode, tc.body); err != nil || growth > 3 {
			t.Errorf("%s: allocated %.1f times the body, with the error %v", name, growth, err)
		}
	}
}

func allocatedPerByte(decode func([]byte) error, text string) (float64, error) {
	body := []byte(text)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := decode(body)
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc-before.TotalAlloc) / float64(len(body)), err
}
