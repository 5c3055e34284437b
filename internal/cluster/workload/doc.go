// Package workload knows where Kubernetes objects hold images, and which of
// them a request changes. Its types mirror only the fields that pinner reads:
// decoding a whole Pod costs several times as much, and re-encoding one would
// drop fields newer than this build.
package workload
