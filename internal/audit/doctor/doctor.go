// Package doctor checks whether a cluster's pinner is really in force.
package doctor

import (
	"context"
	"fmt"
	"slices"

	"pinner.dev/pinner/internal/cluster/kube"
	"pinner.dev/pinner/internal/cluster/ruleset"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/validate/backstop"
)

// Status is the outcome of a Check.
type Status string

// The statuses. A Note is a choice that is worth knowing of, and Unknown a check that the caller's rights have stopped.
const (
	OK      Status = "ok"
	Note    Status = "note"
	Fault   Status = "fault"
	Unknown Status = "unknown"
)

// Check is one line. Its JSON names are public.
type Check struct {
	Name   string `json:"check"`
	Status Status `json:"status"`
	// Message ends with the remedy, unless the status is OK.
	Message string `json:"message"`
}

// Doctor looks at one release.
type Doctor struct {
	Cluster *kube.Client
	// Namespace is pinner's own, and Name that of its ConfigMap and its service account.
	Namespace, Name string
	// Policy has the rule sets, and Sets says what became of each.
	Policy *policy.Policy
	Sets   []ruleset.Outcome
	// PolicyErr is set if the ConfigMap's policy cannot be used.
	PolicyErr error
	Exempt    []string
	// ProbeIn is the namespace of the dry-run pod.
	ProbeIn string

	checks []Check
}

// Run returns the checks in a fixed order.
func (d *Doctor) Run(ctx context.Context) []Check {
	pods := d.checkWebhooks(ctx)
	d.checkReached(ctx)
	d.checkCRDs(ctx)
	d.checkRights(ctx)
	d.checkReplicas(ctx)
	if d.failed("policy", d.PolicyErr) {
		return d.checks
	}
	d.checkRuleSets()
	d.checkBackstop(ctx)
	d.checkScope(pods)
	return d.checks
}

func (d *Doctor) say(name string, status Status, format string, args ...any) {
	d.checks = append(d.checks, Check{name, status, fmt.Sprintf(format, args...)})
}

// failed notes an error, and reports whether there is one.
func (d *Doctor) failed(name string, err error) bool {
	if err != nil {
		d.say(name, Unknown, "%v", err)
	}
	return err != nil
}

// faults says each, or else that all is well.
func (d *Doctor) faults(name string, faults []string, format string, args ...any) {
	const most = 5
	for _, fault := range faults[:min(len(faults), most)] {
		d.say(name, Fault, "%s", fault)
	}
	if len(faults) > most {
		d.say(name, Fault, "and %d more", len(faults)-most)
	} else if faults == nil {
		d.say(name, OK, format, args...)
	}
}

func (d *Doctor) checkRuleSets() {
	var faults []string
	for _, set := range d.Sets {
		if set.Problem != nil {
			faults = append(faults, fmt.Sprintf("%s/%s is not in force as it is written: %v", set.Namespace, set.Name, set.Problem))
		}
	}
	slices.Sort(faults)
	d.faults("rule sets", faults, "%d in force", len(d.Sets))
}

func (d *Doctor) checkBackstop(ctx context.Context) {
	switch isStale, exists, err := backstop.IsStale(ctx, d.Cluster, d.Policy); {
	case d.failed("backstop", err):
	case isStale:
		d.say("backstop", Fault, "it was made from another policy; run: %s", backstop.Remedy)
	case exists:
		d.say("backstop", OK, "it has the present policy")
	default:
		d.say("backstop", OK, "none is installed")
	}
}
