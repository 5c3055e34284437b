package policy

import (
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"pinner.dev/pinner/internal/image"
)

// Labels are those of a namespace.
type Labels = labels.Set

// Selector picks namespaces by their labels, as a Kubernetes label selector does.
type Selector struct {
	MatchLabels      map[LabelKey]LabelValue `json:"matchLabels,omitzero"`
	MatchExpressions []LabelExpression       `json:"matchExpressions,omitzero"`
}

func (s *Selector) check() error {
	if len(s.MatchLabels)+len(s.MatchExpressions) == 0 {
		return errors.New(`give matchLabels or matchExpressions; for every namespace, write match: ["*"] under namespaces, and no selector in a rule`)
	}
	_, err := s.compile()
	return err
}

// String is the selector as kubectl takes it.
func (s *Selector) String() string {
	compiled, _ := s.compile() // the loader has checked it
	return fmt.Sprint(compiled)
}

func (s *Selector) compile() (labels.Selector, error) {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{}}
	for key, value := range s.MatchLabels {
		selector.MatchLabels[string(key)] = string(value)
	}
	for _, e := range s.MatchExpressions {
		requirement := metav1.LabelSelectorRequirement{Key: string(e.Key), Operator: metav1.LabelSelectorOperator(e.Operator)}
		for _, value := range e.Values {
			requirement.Values = append(requirement.Values, string(value))
		}
		selector.MatchExpressions = append(selector.MatchExpressions, requirement)
	}
	return metav1.LabelSelectorAsSelector(selector)
}

// LabelExpression is one condition on a label.
type LabelExpression struct {
	Key      LabelKey     `json:"key"`
	Operator Operator     `json:"operator"`
	Values   []LabelValue `json:"values,omitzero"`
}

func (e *LabelExpression) check() error {
	needsValues := e.Operator == In || e.Operator == NotIn
	switch {
	case e.Key == "" || e.Operator == "":
		return errors.New("give key and operator")
	case needsValues && len(e.Values) == 0:
		return fmt.Errorf("%s needs values", e.Operator)
	case !needsValues && len(e.Values) > 0:
		return fmt.Errorf("%s takes no values", e.Operator)
	}
	return nil
}

// Operator relates a label to the values of a LabelExpression.
type Operator string

// The operators. NotIn also holds for a namespace that lacks the label.
const (
	In           Operator = "In"
	NotIn        Operator = "NotIn"
	Exists       Operator = "Exists"
	DoesNotExist Operator = "DoesNotExist"
)

// UnmarshalText accepts any letter case.
func (o *Operator) UnmarshalText(text []byte) error {
	return OneOf(o, text, In, NotIn, Exists, DoesNotExist)
}

// LabelValue is the value of a Kubernetes label. It may be empty.
type LabelValue string

// UnmarshalText refuses a value that no namespace could carry.
func (v *LabelValue) UnmarshalText(text []byte) error {
	if len(validation.IsValidLabelValue(string(text))) > 0 {
		return fmt.Errorf("%s is not a label value such as prod; a selector takes no globs", image.Quote(string(text)))
	}
	*v = LabelValue(text)
	return nil
}

// ParseLabels reads key=value pairs between commas, as kubectl --show-labels prints them.
func ParseLabels(typed string) (Labels, error) {
	parsed, err := labels.ConvertSelectorToLabelsMap(strings.TrimSpace(typed))
	if err != nil {
		return nil, fmt.Errorf("%s is not a list of labels such as tier=prod,team=shop", image.Quote(typed))
	}
	return parsed, nil
}
