package service

import (
	"context"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"pinner.dev/pinner/internal/cluster/inventory"
	"pinner.dev/pinner/internal/cluster/replica"
	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/record/output"
	"pinner.dev/pinner/internal/record/version"
)

// name is shared by no two replicas that are alive, as both would need one port. A restart
// in the same pod keeps it, and so takes the report and the lead over at once.
func (s *Service) name() string {
	host, _ := os.Hostname() // Linux always has one
	return host + s.URL(MainPort)[strings.LastIndexByte(s.URL(MainPort), ':'):]
}

// keepReporting writes this replica's report whenever that changes, and renews it, until ctx ends.
func (s *Service) keepReporting(ctx context.Context) {
	o, name := s.options, s.name()
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = replica.Remove(ctx, o.Cluster, o.Namespace, name) // the next to start removes what is left
	}()
	_, gone, _ := replica.List(ctx, o.Cluster, o.Namespace)
	for _, other := range gone {
		_ = replica.Remove(ctx, o.Cluster, o.Namespace, other.Name)
	}
	var written *replica.Report
	var renewAt time.Time
	complaints := rate.Sometimes{Interval: 10 * time.Minute}
	for tick := time.Tick(time.Second); ; {
		report := s.report(name)
		if written != nil && time.Now().Before(renewAt) { // these change with every look
			report.Registries = written.Registries
		}
		if !reflect.DeepEqual(report, written) || !time.Now().Before(renewAt) {
			call, cancel := context.WithTimeout(ctx, replica.RenewEvery/2)
			if err := replica.Write(call, o.Cluster, o.Namespace, report); err == nil || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
				written, renewAt = report, time.Now().Add(replica.RenewEvery)
				if err != nil {
					complaints.Do(func() {
						o.Log.Warn("cannot write this replica's Lease, so pinner ban and pinner doctor do not see it", "error", err)
					})
				}
			}
			cancel()
		}
		select {
		case <-ctx.Done():
			return
		case <-s.reportDue:
		case <-tick:
		}
	}
}

func (s *Service) report(name string) *replica.Report {
	r := &replica.Report{Name: name, Version: version.Get().Version, Bans: *s.bans.Load(), Policy: s.policy.Load().Revision, WaitingFor: s.waitingFor()}
	if served := s.certificate.Load(); served != nil && served.Leaf != nil {
		r.CertificateExpires = served.Leaf.NotAfter
	}
	if status, leads := s.watcher.Status(); leads {
		r.Leads, r.Registries = true, status.Registries
	}
	for c := range inventory.Namespaces + 1 {
		if state := s.inventory.State(c); state.Err != nil && !state.LacksCRD {
			r.Problems = append(r.Problems, "cannot watch "+c.String())
		}
	}
	if s.sets.Health().Err != nil {
		r.Problems = append(r.Problems, "cannot watch "+ruleset.Resource.Plural)
	}
	s.refused.Lock()
	defer s.refused.Unlock()
	for _, file := range slices.Sorted(maps.Keys(s.refused.files)) {
		r.Problems = append(r.Problems, fmt.Sprintf("has refused a change of its %s: %s", file, output.Shorten(s.refused.files[file].Error(), 500)))
	}
	return r
}

// refusedFiles has the error of each whose last change is not in force.
type refusedFiles struct {
	sync.Mutex
	files map[string]error
}

func (s *Service) noteReload(file string, err error) {
	s.recorder.Reloaded(file, err == nil)
	s.refused.Lock()
	defer s.refused.Unlock()
	if delete(s.refused.files, file); err != nil {
		s.refused.files[file] = err
	}
}
