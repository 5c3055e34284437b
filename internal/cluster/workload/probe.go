package workload

// ProbeName is that of the pod which pinner doctor creates as a dry run. It is not judged.
const ProbeName = "pinner-doctor"

// ProbeReply is the warning with which a route answers that pod.
func ProbeReply(route string) string { return "pinner's " + route + " is reached" }
