package policyreport

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
)

// API is one of the two that hold reports. They agree on the fields that pinner writes.
type API struct {
	kube.Resource
	Group, kind string
}

// APIs lists them, the preferred first.
func APIs() []API {
	return []API{
		{kube.Resource{APIVersion: "openreports.io/v1alpha1", Plural: "reports"}, "openreports.io", "Report"},
		{kube.Resource{APIVersion: "wgpolicyk8s.io/v1alpha2", Plural: "policyreports"}, "wgpolicyk8s.io", "PolicyReport"},
	}
}

// String is the name of the CRD, which kubectl takes too.
func (a API) String() string { return a.Plural + "." + a.Group }

// FirstServed returns the first of some APIs that the cluster has.
func FirstServed(ctx context.Context, cluster *kube.Client, apis []API) (API, error) {
	var names []string
	for _, api := range apis {
		err := cluster.Discover(ctx, api.Resource)
		switch {
		case err == nil:
			return api, nil
		case !apierrors.IsNotFound(err):
			return API{}, fmt.Errorf("looking for %s: %w", api, err)
		}
		names = append(names, api.String())
	}
	advice := "Kyverno installs it; or apply the CRD from github.com/kubernetes-sigs/wg-policy-prototypes, in policy-report/crd/v1alpha2"
	if apis[0] == APIs()[0] {
		advice = "install one with: helm upgrade --install openreports openreports --repo https://openreports.github.io/reports-api"
	}
	return API{}, fmt.Errorf("the cluster has no CRD %s; %s", strings.Join(names, " or "), advice)
}

// object is a Report or a PolicyReport.
type object struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta      `json:"metadata"`
	Scope    corev1.ObjectReference `json:"scope"`
	Summary  summary                `json:"summary"`
	Results  []result               `json:"results"`
}

type summary struct {
	Pass  int `json:"pass"`
	Fail  int `json:"fail"`
	Warn  int `json:"warn"`
	Error int `json:"error"`
	Skip  int `json:"skip"`
}

type result struct {
	Source     string     `json:"source"`
	Category   string     `json:"category"`
	Policy     string     `json:"policy"`
	Rule       string     `json:"rule,omitzero"`
	Result     status     `json:"result"`
	Severity   severity   `json:"severity,omitzero"`
	Message    string     `json:"message"`
	Timestamp  timestamp  `json:"timestamp"`
	Properties properties `json:"properties"`
}

type status string

const (
	failed  status = "fail"
	warned  status = "warn"
	errored status = "error"
)

type severity string

const (
	high   severity = "high"
	medium severity = "medium"
	low    severity = "low"
)

type timestamp struct {
	Seconds int64 `json:"seconds"`
	Nanos   int32 `json:"nanos"`
}

// properties is a map of strings in the CRDs.
type properties struct {
	// ID tells Policy Reporter which results it has already sent a notice of.
	ID             string `json:"resultID"`
	Container      string `json:"container,omitzero"`
	Image          string `json:"image,omitzero"`
	Digest         string `json:"digest,omitzero"`
	PolicyRevision string `json:"policyRevision"`
}
