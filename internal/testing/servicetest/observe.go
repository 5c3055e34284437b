package servicetest

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pinner.dev/pinner/internal/record"
	"pinner.dev/pinner/internal/service"
)

// Buffer is a writer that can be read while it is written to.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Record is a decision or a policy.
type Record struct {
	record.Decision
	Revision string          `json:"revision"`
	Policy   json.RawMessage `json:"policy"`
}

// ParseRecords reads the complete lines of a journal, but for those that a leader writes in its own time.
func ParseRecords(tb testing.TB, journal string) []Record {
	tb.Helper()
	var records []Record
	for line := range strings.Lines(journal[:strings.LastIndexByte(journal, '\n')+1]) {
		if strings.HasPrefix(line, `{"kind":"run"`) || strings.HasPrefix(line, `{"kind":"heartbeat"`) {
			continue
		}
		var r Record
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			tb.Fatalf("record %q: %v", line, err)
		}
		records = append(records, r)
	}
	return records
}

// Records stops the service, and returns all that it has recorded.
func (p *Pinner) Records() []Record {
	p.tb.Helper()
	p.Close()
	return ParseRecords(p.tb, p.Journal.String())
}

// Metric adds up the series of a metric whose text holds all the given labels,
// such as `route="/mutate"`.
func (p *Pinner) Metric(name string, labels ...string) float64 {
	p.tb.Helper()
	return SumMetric(string(p.Do(http.MethodGet, p.URL(service.OpsPort)+"/metrics", nil).Body), name, labels...)
}

// SumMetric is Metric for a page that has been fetched.
func SumMetric(page, name string, labels ...string) float64 {
	var sum float64
lines:
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(line, label) {
				continue lines
			}
		}
		value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		sum += value
	}
	return sum
}
