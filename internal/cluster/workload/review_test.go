package workload_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pinner.dev/pinner/internal/cluster/workload"
)

const (
	envelope = `"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"`
	podSpec  = `{"initContainers":[{"name":"i","image":"init:1"}],` +
		`"containers":[{"name":"a","image":"app:1","ports":[{"containerPort":80}]},{"name":"b"}],` +
		`"volumes":[{"name":"disk","rbd":{"image":"no"}},{"name":"a","image":{"reference":"data:1"}}]}`
	template = `{"metadata":{"annotations":{"pinner.image-policy.k8s.io/break-glass":"why"}},"spec":` + podSpec + `}`
)

// kinds holds an object of each kind, all with the same pod.
var kinds = []struct{ group, kind, object string }{
	{"", "Pod", template},
	{"", "PodTemplate", `{"template":` + template + `}`},
	{"", "ReplicationController", `{"spec":{"template":` + template + `}}`},
	{"apps", "Deployment", `{"spec":{"template":` + template + `}}`},
	{"apps", "ReplicaSet", `{"spec":{"template":` + template + `}}`},
	{"apps", "StatefulSet", `{"spec":{"template":` + template + `}}`},
	{"apps", "DaemonSet", `{"spec":{"template":` + template + `}}`},
	{"batch", "Job", `{"spec":{"template":` + template + `}}`},
	{"batch", "CronJob", `{"spec":{"jobTemplate":{"spec":{"template":` + template + `}}}}`},
}

// review ends its request with the given members.
func review(group, kind, operation, members string) string {
	return fmt.Sprintf(`{%s,"request":{"uid":"u","kind":{"group":%q,"kind":%q},"operation":%q,%s}}`, envelope, group, kind, operation, members)
}

func createPod(object string) string { return review("", "Pod", "CREATE", `"object":`+object) }

func mustDecode(t *testing.T, body string) *workload.Request {
	t.Helper()
	decoded, err := workload.DecodeReview([]byte(body))
	if err != nil {
		t.Fatalf("%v in %.300s", err, body)
	}
	return decoded.Request
}

func TestDecodeReview(t *testing.T) {
	want := workload.Header{UID: "u", Name: "n", Namespace: "ns", Operation: "CREATE", DryRun: true}
	want.Kind.Kind, want.UserInfo.Username, want.UserInfo.Groups = "Pod", "me", []string{"g"}
	for _, version := range []string{"admission.k8s.io/v1", "admission.k8s.io/v1beta1"} {
		body := []byte(strings.Replace(review("", "Pod", "CREATE",
			`"name":"n","namespace":"ns","dryRun":true,"userInfo":{"username":"me","groups":["g"]},"object":{},"oldObject":null,"new":1`,
		), "admission.k8s.io/v1", version, 1))
		got, err := workload.DecodeReview(body)
		if err != nil {
			t.Fatal(err)
		}
		clear(body) // callers reuse their buffers
		if diff := cmp.Diff(want, got.Request.Header); diff != "" || got.APIVersion != version {
			t.Errorf("version %s, want %s; header (-want +got):\n%s", got.APIVersion, version, diff)
		}
	}
}

var malformed = []struct{ body, want string }{
	{"null", `kind is "", not AdmissionReview`},
	{`{"kind":"Pod"}`, `kind is "Pod", not AdmissionReview`},
	{`{"Kind":"AdmissionReview"}`, `kind is "", not AdmissionReview`},
	{`{"kind":"AdmissionReview","apiVersion":"v1"}`, `apiVersion is "v1", not admission.k8s.io/v1 or admission.k8s.io/v1beta1`},
	{`{` + envelope + `}`, "request is missing"},
	{`{` + envelope + `,"request":{}}`, "request.uid is missing"},
	{`{` + envelope + `,"request":{"uid":"u"}}`, "request.kind is missing"},
	{review("", "Pod", "create", `"object":{}`), `request.operation is "create", not CREATE, UPDATE, DELETE or CONNECT`},
	{createPod("null"), "request.object is missing"},
	{review("", "Pod", "UPDATE", `"object":{}`), "request.oldObject is missing from an UPDATE"},
}

func TestDecodeReviewNamesWhatIsWrong(t *testing.T) {
	for _, tc := range malformed {
		if _, err := workload.DecodeReview([]byte(tc.body)); err == nil || err.Error() != tc.want {
			t.Errorf("%s: got %v, want %s", tc.body, err, tc.want)
		}
	}
}

// The JSON library words these causes, so only the telling part is compared.
func TestDecodeReviewRefusesBadJSON(t *testing.T) {
	long := strings.Repeat("k", 100_000)
	for _, tc := range []struct{ body, cause string }{
		{"", "unexpected EOF"},
		{"kind: Pod", "invalid character"},
		{"[]", "JSON array"},
		{createPod("{}")[:100], "unexpected EOF"},
		{createPod("{}") + "{}", "after top-level value"},
		{createPod(`{"spec":{"containers":[{"image":1}]}}`), "/request/object/spec/containers/0/image"},
		{createPod(`{"spec":{"containers":[{"image":"` + "\xff" + `"}]}}`), "invalid UTF-8"},
		{createPod(`{"status":` + strings.Repeat("[", 20_000)), "exceeded max depth"},
		{createPod(`{"status":"` + long + `","spec":{},"spec":{}}`), `the key "spec" is repeated`},
		{createPod(`{"metadata":{"labels":{"` + long + `":1}}}`), "JSON number"},
	} {
		for _, padding := range []string{"", strings.Repeat(" ", 2*workload.MaxItems)} {
			_, err := workload.DecodeReview([]byte(padding + tc.body))
			got := fmt.Sprint(err)
			if !strings.HasPrefix(got, "the body is not an AdmissionReview: ") || !strings.Contains(got, tc.cause) || len(got) > 1024 {
				t.Errorf("%.200s: got %.300s (%d bytes), want a short message with %s", tc.body, got, len(got), tc.cause)
			}
		}
	}
}

func TestRequestsThatSetNoImage(t *testing.T) {
	for _, body := range []string{
		review("", "Pod", "DELETE", `"object":null,"oldObject":{}`),
		review("", "PodExecOptions", "CONNECT", `"subResource":"exec","object":{}`),
		review("", "Pod", "UPDATE", `"subResource":"status","object":{},"oldObject":{}`),
		review("", "Pod", "UPDATE", `"subResource":"resize","object":{},"oldObject":{}`),
		review("", "ConfigMap", "CREATE", `"object":{}`),
		review("example.com", "Job", "CREATE", `"object":{"spec":{"template":"text","containers":3}}`),
		review("example.com", "Job", "CREATE", `"object":{"spec":{"template":"`+strings.Repeat("x", 100_000)+`","containers":3}}`),
	} {
		request := mustDecode(t, body)
		if kind, ok := request.Workload(); ok || request.UID != "u" || request.IsMirrorPod() {
			t.Errorf("%.200s: uid %q, Workload = %s, %v", body, request.UID, kind, ok)
		}
	}
}
