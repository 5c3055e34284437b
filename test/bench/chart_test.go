//go:build e2e

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pinner.dev/pinner/internal/testing/registrytest"
	"pinner.dev/pinner/internal/testing/servicetest"
	"pinner.dev/pinner/test/rig"
)

// BenchmarkPinChart pins a chart with 20 images, and fails above five times one helm template.
func BenchmarkPinChart(b *testing.B) {
	const template = `{{- if .Values.partN.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: partN}
spec:
  template:
    spec:
      containers:
        - name: main
          image: "{{ .Values.partN.image.repository }}:{{ .Values.partN.image.tag | default .Chart.AppVersion }}"
{{- end }}
`
	for _, c := range []struct {
		name, lastIsOn, secret string
	}{{"plain", "true", "fixed"}, {"random text", "true", "{{ randAlpha 20 }}"}, {"a component that is off", "false", "fixed"}} {
		b.Run(c.name, func(b *testing.B) {
			registry, chart := registrytest.New(b), b.TempDir()
			config := rig.WriteFile(b, b.TempDir(), "policy.yaml", servicetest.Allow(registry))
			values := ""
			for i := range 20 {
				part := fmt.Sprint("part", i)
				registry.Push(part + ":v1")
				values += fmt.Sprintf("%s:\n  enabled: %s\n  image: {repository: %q, tag: %q}\n", part, map[bool]string{true: c.lastIsOn, false: "true"}[i == 19], registry.Image(part), []string{"v1", ""}[i%2])
				rig.WriteFile(b, chart, "templates/"+part+".yaml", strings.ReplaceAll(template, "partN", part))
			}
			rig.WriteFile(b, chart, "Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\nappVersion: v1\n")
			rig.WriteFile(b, chart, "templates/secret.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  password: "+c.secret)
			var ratios []float64
			for range 15 {
				rig.WriteFile(b, chart, "values.yaml", values)
				start := time.Now()
				rig.Run(b, rig.Command(b.Context(), b, "helm", "template", chart)).OK(b)
				helm := time.Since(start)
				pinned := rig.CLI(b, "pin", "--config", config, "--include", "helm", "--strict", chart).OK(b)
				ratios = append(ratios, float64(time.Since(start)-helm)/float64(helm))
				if n := strings.Count(pinned, "@sha256:"); n != 20 {
					b.Fatalf("it pinned %d images", n)
				}
			}
			if b.ReportMetric(median(ratios), "x-helm"); median(ratios) > 5 {
				b.Errorf("it takes %.1f times as long", median(ratios))
			}
		})
	}
}
