package service

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTheFirstSightOfTheConfigMapUndoesNoChangeToTheFile(t *testing.T) {
	m := &mountedPolicy{key: "policy.yaml"}
	m.choose([]byte("old"))
	m.see(&corev1.ConfigMap{Data: map[string]string{m.key: "old"}})
	if got := string(m.choose([]byte("new"))); got != "new" {
		t.Errorf("%q is in force", got)
	}
}
