package record

import (
	"bytes"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"

	"pinner.dev/pinner/internal/image"
	"pinner.dev/pinner/internal/policy"
	"pinner.dev/pinner/internal/verdict"
)

const (
	// RestateEvery spaces the records of a run that goes on, so that old files can be deleted.
	RestateEvery = 6 * time.Hour
	// HeartbeatEvery is the most time between two heartbeats.
	HeartbeatEvery = time.Minute
)

// Term names one stretch for which a replica has led.
type Term string

// Run says that a workload has run a digest from Since to Time. Each says all that its reader needs, since any may be lost.
type Run struct {
	Kind     Kind             `json:"kind"`
	Time     time.Time        `json:"time"`
	Term     Term             `json:"term"`
	Event    RunEvent         `json:"event"`
	Since    time.Time        `json:"since"`
	Workload verdict.Workload `json:"workload"`
	// Image is host/path:tag, or host/path. Digest is empty if neither the pod nor its node names one.
	Image  string        `json:"image"`
	Digest digest.Digest `json:"digest,omitzero"`
	Standing
}

// Standing is what the policy makes of a digest that runs.
type Standing struct {
	Signer string `json:"signer,omitzero"`
	// Waivers has "exception: rule" for each, the name of any other exception, and break-glass.
	Waivers []string `json:"waivers,omitzero"`
	// Violations are the reasons for which a new pod with it would be refused.
	Violations []image.Reason `json:"violations,omitzero"`
}

// RunEvent says why a Run is written.
type RunEvent string

// The events. A new leader finds what is already Running, and says so again every RestateEvery.
const (
	Started RunEvent = "started"
	Running RunEvent = "running"
	Stopped RunEvent = "stopped"
)

// Heartbeat says that the leader has watched the cluster from Since to Time.
type Heartbeat struct {
	Kind           Kind            `json:"kind"`
	Time           time.Time       `json:"time"`
	Term           Term            `json:"term"`
	Since          time.Time       `json:"since"`
	PolicyRevision policy.Revision `json:"policyRevision"`
	// Faults are what was amiss meanwhile.
	Faults []Fault `json:"faults,omitzero"`
	// Exempt are the namespaces that are not watched.
	Exempt []string `json:"exempt,omitzero"`
}

// Fault is a way in which pinner falls short for a time.
type Fault string

// The faults.
const (
	// NotWatching: there is no heartbeat, or the leader could not watch the pods.
	NotWatching Fault = "not-watching"
	// NotInForce: a webhook configuration was missing, or a pod came that pinner had not judged.
	NotInForce Fault = "not-in-force"
	// NotEnforcing: the policy's top-level actions lacked Deny.
	NotEnforcing Fault = "not-enforcing"
	// RecordsLost: the leader dropped some.
	RecordsLost Fault = "records-lost"
)

// Run writes one.
func (r *Recorder) Run(run *Run) {
	run.Kind = KindRun
	r.journal.add(encode(new(bytes.Buffer), run), tenantOfNamespace("runs of "+run.Workload.Namespace))
}

// Heartbeat writes one, with RecordsLost if any were since the last.
func (r *Recorder) Heartbeat(beat *Heartbeat) {
	if beat.Kind = KindHeartbeat; r.hasDropped.Swap(false) {
		beat.Faults = append(slices.Clip(beat.Faults), RecordsLost)
	}
	r.journal.add(encode(new(bytes.Buffer), beat), tenantOfNamespace("the heartbeat"))
}
