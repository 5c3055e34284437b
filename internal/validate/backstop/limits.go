package backstop

import (
	"encoding/json"
	"fmt"
	"maps"

	"cel.dev/cel-go/cel"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
)

// maxObjectBytes is etcd's default limit on a request, less room for what the API server adds.
const maxObjectBytes = 1500 << 10

// Check refuses a backstop that an API server would not take. Applying it would store
// some pairs and not others. The API server parses with cel-go's default limits, as this does.
func (b Backstop) Check() error {
	env, err := cel.NewEnv(cel.OptionalTypes())
	if err != nil {
		return err
	}
	for _, pair := range b.Pairs {
		spec := pair.Policy.Spec
		if stored, _ := json.Marshal(pair.Policy); len(stored) > maxObjectBytes {
			return fmt.Errorf("%s takes %d KiB, and etcd stores at most %d; shorten the reasons under deniedDigests", pair.Policy.Name, len(stored)>>10, maxObjectBytes>>10)
		}
		expressions := []string{spec.Validations[0].Expression}
		for _, condition := range spec.MatchConditions {
			expressions = append(expressions, condition.Expression)
		}
		for _, variable := range spec.Variables {
			expressions = append(expressions, variable.Expression)
		}
		for _, expression := range expressions {
			if _, issues := env.Parse(expression); issues.Err() != nil {
				return fmt.Errorf("the API server would refuse %s: %s; use fewer and wider patterns, exceptions or entries under namespaces",
					pair.Policy.Name, issues.Errors()[0].Message)
			}
		}
	}
	return nil
}

// FitsClientSideApply reports whether kubectl apply can keep its copy of each
// policy, which goes in an annotation of limited size.
func (b Backstop) FitsClientSideApply() bool {
	for _, pair := range b.Pairs {
		copied, _ := json.Marshal(pair.Policy) // Kubernetes types always marshal
		annotations := maps.Clone(pair.Policy.Annotations)
		annotations[corev1.LastAppliedConfigAnnotation] = string(copied)
		if validation.ValidateAnnotationsSize(annotations) != nil {
			return false
		}
	}
	return true
}
