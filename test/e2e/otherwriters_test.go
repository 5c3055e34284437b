//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/test/rig"
)

// enforcer is the field manager of AKS's admissions enforcer.
const enforcer = "admissionsenforcer"

// enforcerTerms are what it adds to every webhook's namespaceSelector.
var enforcerTerms = []metav1.LabelSelectorRequirement{
	{Key: "control-plane", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"}},
	{Key: "kubernetes.azure.com/managedby", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"aks"}},
}

var webhookPlurals = []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"}

// selectors is part of a webhook configuration, and also a patch for it.
type selectors struct {
	Metadata struct {
		Name            string            `json:"name"`
		ResourceVersion string            `json:"resourceVersion"`
		Annotations     map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Webhooks []struct {
		Name              string               `json:"name"`
		NamespaceSelector metav1.LabelSelector `json:"namespaceSelector"`
	} `json:"webhooks"`
}

func listSelectors(c *rig.Cluster, plural string) []selectors {
	return rig.List[selectors](c, kube.Resource{APIVersion: "admissionregistration.k8s.io/v1", Plural: plural}, kube.Query{})
}

// editAsAKSDoes is one pass of a stand-in for the enforcer. It is made from its users' reports.
func editAsAKSDoes(t *testing.T, c *rig.Cluster) {
	t.Helper()
	for _, plural := range webhookPlurals {
		for _, config := range listSelectors(c, plural) {
			isEdited := false
			for i := range config.Webhooks {
				terms := &config.Webhooks[i].NamespaceSelector.MatchExpressions
				if !slices.ContainsFunc(*terms, func(term metav1.LabelSelectorRequirement) bool { return term.Key == enforcerTerms[0].Key }) {
					*terms = append(*terms, enforcerTerms...)
					isEdited = true
				}
			}
			if isEdited && config.Metadata.Annotations["admissions.enforcer/disabled"] != "true" {
				patch, err := json.Marshal(config)
				rig.Must(t, err)
				// If another writer was faster, the next pass tries again.
				c.Kubectl("patch", plural, config.Metadata.Name, "--field-manager", enforcer, "-p", string(patch))
			}
		}
	}
}

// publish writes a caBundle into every webhook, as a controller other than Helm.
func publish(t *testing.T, c *rig.Cluster, bundle string) {
	t.Helper()
	for _, plural := range webhookPlurals {
		for _, config := range listSelectors(c, plural) {
			for _, webhook := range config.Webhooks {
				patch := fmt.Sprintf(`{"webhooks": [{"name": %q, "clientConfig": {"caBundle": %q}}]}`, webhook.Name, base64.StdEncoding.EncodeToString([]byte(bundle)))
				c.Kubectl("patch", plural, config.Metadata.Name, "-p", patch).OK(t)
			}
		}
	}
}
