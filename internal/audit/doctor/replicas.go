package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pinner.dev/pinner/internal/cluster/replica"
	"pinner.dev/pinner/internal/record/output"
)

// certificateNotice is that of the chart's alert.
const certificateNotice = 14 * 24 * time.Hour

func (d *Doctor) checkReplicas(ctx context.Context) {
	running, _, err := replica.List(ctx, d.Cluster, d.Namespace)
	if d.failed("replicas", err) {
		return
	} else if running == nil {
		d.say("replicas", Fault, "none says that it runs; see kubectl -n %s get pods", d.Namespace)
		return
	}
	var faults, revisions []string
	var leader *replica.Report
	expires := running[0].CertificateExpires
	for _, r := range running {
		for _, problem := range r.Problems {
			faults = append(faults, r.Name+" "+problem)
		}
		if r.WaitingFor != "" {
			faults = append(faults, fmt.Sprintf("%s is not ready, and waits for %s; see its log", r.Name, r.WaitingFor))
		}
		if revisions = append(revisions, r.Name+" has "+string(r.Policy)); r.Leads {
			leader = r
		}
		if r.CertificateExpires.Before(expires) {
			expires = r.CertificateExpires
		}
	}
	if err := replica.CheckSilent(ctx, d.Cluster, d.Namespace, running); errors.Is(err, replica.ErrSilent) {
		faults = append(faults, err.Error())
	} else {
		d.failed("replicas", err)
	}
	d.faults("replicas", faults, "%d ready", len(running))
	if slices.ContainsFunc(running, func(r *replica.Report) bool { return r.Policy != running[0].Policy }) {
		d.say("policy", Fault, "the replicas differ: %s; if that lasts past two minutes, restart them", strings.Join(revisions, ", "))
	} else {
		d.say("policy", OK, "all have %s", running[0].Policy)
	}
	switch {
	case expires.IsZero():
		d.say("certificate", Fault, "a replica serves none; see its log")
	case time.Until(expires) < certificateNotice:
		d.say("certificate", Fault, "it is valid only until %s; renew it", expires.UTC().Format(time.RFC3339))
	default:
		d.say("certificate", OK, "valid until %s", expires.UTC().Format(time.DateOnly))
	}
	if leader == nil {
		d.say("leader", Fault, "no replica leads, so nothing is watched or repaired; see the Lease %s/%s, and the replicas' log", d.Namespace, replica.LeaderLease)
		return
	}
	d.say("leader", OK, "%s", leader.Name)
	d.checkRegistries(leader.Registries)
}

// checkRegistries has the leader's word, since only pinner has its network and its logins.
func (d *Doctor) checkRegistries(all []replica.Registry) {
	for _, r := range all {
		if r.Failing > 0 {
			d.say("registry", Fault, "%s fails for %d of %s, such as %s", r.Host, r.Failing, output.Count(r.Workloads, "workload"), r.Example)
		} else {
			d.say("registry", OK, "%s has answered for %s", r.Host, output.Count(r.Workloads, "workload"))
		}
	}
	if all == nil {
		d.say("registry", Note, "the leader has asked none yet; it asks about each workload once in watch.every")
	}
}
