package audit_test

import (
	"testing"

	"pinner.dev/pinner/internal/audit"
	"pinner.dev/pinner/internal/verdict"
)

func TestDeniedIsTheFateOfTheNextPodWhateverTheActions(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.push("L", "app:latest")
	for name, written := range map[string]string{
		"good": "REG/app:1", "latest": "REG/app", "absent": "REG/app:2", "foreign": "other.test/app:1", "malformed": "REG/App:1",
		"rewritten": "old.test/app:1", "skipped": "local.test/app", "checked": "REG/db:latest", "by-digest": "REG/app:latest@$L", "placeholder": "auto",
	} {
		f.put("Pod/"+name, spec(written))
	}
	f.put("Pod/was-latest", spec("REG/app:latest@$L"), submitted("REG/app"))
	f.put("Pod/lying", spec("other.test/app:1"), submitted("REG/app:1"))
	f.put("Pod/garbled", spec("REG/app:1"), "metadata: {annotations: {pinner.dev/original-images: '['}}")
	f.put("Pod/debugged", "spec: {"+containers("REG/app:1")+", ephemeralContainers: [{name: debug, image: busybox}]}")
	f.put("Pod/volume", "spec: {volumes: [{name: data, image: {reference: REG/data}}]}")
	f.put("dev:Pod/latest", spec("REG/app"))
	const glass, mirror = "metadata: {annotations: {pinner.image-policy.k8s.io/break-glass: outage}}", "metadata: {annotations: {kubernetes.io/config.mirror: x}}"
	f.put("ops:Pod/glass", spec("other.test/app"), glass)
	f.put("Pod/glass", spec("REG/app"), glass)
	f.put("Pod/static of Node/n1", spec("REG/app"), mirror)
	f.put("Pod/false-mirror", spec("REG/app"), mirror)
	f.expect(f.scan(f.policy(`
actions: [Audit]
requireDigest: true
rewrites: [{from: old.test, to: "REG"}]
namespaces: [{match: [dev], forbiddenTags: []}]
breakGlass: {namespaces: [ops]}
exceptions: [{name: local, images: [local.test], effect: Skip}, {name: db, images: ["REG/db"], effect: CheckOnly}]
`), only(verdict.Denied)),
		"Pod/absent denied 1 c0 REG/app:2 NotFound",
		"Pod/checked denied 1 c0 REG/db:latest ForbiddenTag",
		"Pod/false-mirror denied 1 c0 REG/app ForbiddenTag",
		"Pod/foreign denied 1 c0 other.test/app:1 RegistryNotAllowed",
		"Pod/glass denied 1 c0 REG/app ForbiddenTag",
		"Pod/latest denied 1 c0 REG/app ForbiddenTag",
		"Pod/lying denied 1 c0 other.test/app:1 RegistryNotAllowed",
		"Pod/malformed denied 1 c0 REG/App:1 InvalidReference",
		"Pod/placeholder denied 1 c0 auto RegistryNotAllowed",
		"Pod/placeholder denied 1 c0 auto ForbiddenTag",
		"Pod/volume denied 1 volume/data REG/data ForbiddenTag",
		"Pod/was-latest denied 1 c0 REG/app ForbiddenTag",
	)
}

func TestTemplatesAreJudgedWhileTheyCanMakePods(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	revision := func(n string) string {
		return "metadata: {annotations: {deployment.kubernetes.io/revision: '" + n + "'}}"
	}
	f.put("Deployment/idle", replicas(0, "REG/app", "auto"), revision("1"))
	f.put("ReplicaSet/idle-1 of Deployment/idle", replicas(0, "REG/app", "auto"), revision("1"))
	f.put("Deployment/fixed", replicas(1, "REG/app:1"), revision("2"))
	f.put("ReplicaSet/fixed-1 of Deployment/fixed", replicas(0, "REG/app"), revision("1"))
	f.put("Pod/fixed-1-a of ReplicaSet/fixed-1", spec("REG/app"))
	f.put("Deployment/rolling", replicas(2, "REG/app:1"), revision("2"))
	f.put("ReplicaSet/rolling-1 of Deployment/rolling", replicas(2, "REG/app"), revision("1"))
	f.put("Pod/rolling-1-a of ReplicaSet/rolling-1", spec("REG/app:latest@$A"))
	f.put("Pod/rolling-1-b of ReplicaSet/rolling-1", spec("REG/app"))
	f.put("CronJob/nightly", "spec: {jobTemplate: {"+replicas(0, "REG/app:2")+"}}")
	f.put("Job/nightly-1 of CronJob/nightly", replicas(0, "REG/app"), "status: {conditions: [{type: Failed, status: 'True'}]}")
	f.put("Pod/nightly-1-a of Job/nightly-1", spec("REG/app"), "status: {phase: Failed}")
	f.put("Job/waiting", replicas(0, "REG/app"))
	f.put("ReplicationController/old", replicas(0, "REG/app"))
	f.put("ReplicaSet/canary-1 of Rollout/canary", replicas(1, "REG/app"))
	f.put("Pod/done", spec("REG/app"), "status: {phase: Succeeded}")
	f.put("Pod/leaving", spec("REG/app"), "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}")
	report := f.scan(f.policy(""), only(verdict.Denied))
	f.expect(report,
		"CronJob/nightly denied 0 c0 REG/app:2 NotFound",
		"Deployment/idle denied 0 c0 REG/app ForbiddenTag",
		"Deployment/rolling denied 2 c0 REG/app ForbiddenTag",
		"Job/waiting denied 0 c0 REG/app ForbiddenTag",
		"ReplicationController/old denied 0 c0 REG/app ForbiddenTag",
		"Rollout/canary denied 0 c0 REG/app ForbiddenTag",
	)
	equal(t, report.Summary, audit.Summary{Workloads: 7, Pods: 3, Denied: 6})
}

func TestPodsOfAnEarlierRevisionCountOnlyIfTheyWillBeMadeAgain(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	for name, partition := range map[string]string{"updating": "0", "partitioned": "1"} {
		f.put("StatefulSet/"+name, "status: {updateRevision: new}",
			"spec: {updateStrategy: {rollingUpdate: {partition: "+partition+"}}, template: {"+spec("REG/app:1")+"}}")
		f.put("Pod/"+name+"-0 of StatefulSet/"+name, spec("REG/app", "REG/sidecar"), "metadata: {labels: {controller-revision-hash: old}}")
	}
	f.put("DaemonSet/agent", replicas(0, "REG/app:1"), "metadata: {annotations: {deprecated.daemonset.template.generation: '2'}}")
	f.put("Pod/agent-a of DaemonSet/agent", spec("REG/app", "REG/sidecar"), "metadata: {labels: {pod-template-generation: '1'}}")
	f.expect(f.scan(f.policy(""), only(verdict.Denied)),
		"StatefulSet/partitioned denied 1 c0 REG/app ForbiddenTag",
		"StatefulSet/partitioned denied 1 c1 REG/sidecar ForbiddenTag",
	)
}

func TestWhatOtherWebhooksAddIsTakenFromThePods(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.put("ReplicaSet/meshed", replicas(1, "auto"))
	f.put("Pod/meshed-a of ReplicaSet/meshed", spec("REG/app:1", "other.test/proxy:1"), "metadata: {labels: {owner: injected, job-name: x}}")
	f.put("CronJob/unlabelled", "spec: {jobTemplate: {"+replicas(0, "REG/app:1")+"}}")
	report := f.scan(f.policy("requiredLabels: [owner, job-name]"), only(verdict.Denied))
	f.expect(report, "CronJob/unlabelled denied 0 MissingLabel", "ReplicaSet/meshed denied 1 c1 other.test/proxy:1 RegistryNotAllowed")
	equal(t, report.Workloads[0].Findings[0].Message, `MissingLabel: the policy requires the label "owner"; add it to the pod or its template`)
}

func TestARenamedDaemonSetKeepsItsRevision(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.registry.Delete("app:1")
	f.put("DaemonSet/new", replicas(0, "REG/app:1"))
	f.put("ControllerRevision/old-5d8f of DaemonSet/new", "data: {spec: {template: {"+spec("REG/app:1")+"}}}")
	f.pin("ControllerRevision/old-5d8f", "REG/app:1@$A")
	f.put("Pod/a of DaemonSet/new", spec("REG/app:1@$A"),
		`metadata: {labels: {controller-revision-hash: 5d8f}, annotations: {pinner.dev/original-images: '{"c0": "REG/app:1"}'}}`)
	f.expect(f.scan(f.policy(""), only(verdict.Denied)), "DaemonSet/new denied 0 c0 REG/app:1 NotFound next") // the pin serves the next pod
	f.expectImages(f.images(nil, audit.Scope{Offline: true}, "$A"), "DaemonSet/new c0 REG/app:1 $A 1 ControllerRevision/old-5d8f")
}

func TestARevisionsPinOutlivesItsTagButNotThePolicy(t *testing.T) {
	f := newFixture(t)
	f.push("A", "app:1")
	f.push("L", "app:latest")
	f.registry.Delete("app:1")
	const first = "metadata: {annotations: {deployment.kubernetes.io/revision: '1'}}"
	f.put("Deployment/web", replicas(0, "REG/app:1"), first)
	f.put("ReplicaSet/web-1 of Deployment/web", replicas(0, "REG/app:1"), first)
	f.pin("ReplicaSet/web-1", "REG/app:1@$A")
	f.put("StatefulSet/db", replicas(0, "REG/app:1", "REG/app"), "status: {updateRevision: db-1}")
	f.pin("ControllerRevision/db-1", "REG/app:1@$A")
	f.pin("ControllerRevision/db-1", "REG/app:latest@$L")
	f.expect(f.scan(f.policy(""), audit.Scope{}),
		"Deployment/web denied 0 c0 REG/app:1 NotFound next",
		"Deployment/web moved 0 c0 REG/app:1@$A $A to",
		"StatefulSet/db denied 0 c0 REG/app:1 NotFound next",
		"StatefulSet/db denied 0 c1 REG/app ForbiddenTag",
		"StatefulSet/db moved 0 c0 REG/app:1@$A $A to",
	)
	f.expect(f.scan(f.policy("revisionPins: {enabled: false}"), audit.Scope{}),
		"Deployment/web denied 0 c0 REG/app:1 NotFound",
		"StatefulSet/db denied 0 c0 REG/app:1 NotFound",
		"StatefulSet/db denied 0 c1 REG/app ForbiddenTag",
	)
}
