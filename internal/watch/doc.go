// Package watch is the leader's loop. Admission never waits for it, and works without it.
//
// One replica leads (lead.go). Its work queue holds namespaces, so that one tenant takes at most one
// worker. A visit to a namespace (visit.go) takes a snapshot of the inventory, and looks at each workload
// that has changed or is due. A look (look.go) compares and repairs:
//
//  1. It gives pins to the revisions that lack them, and gathers evidence (prepare.go).
//  2. It notes what its tags name, for the cooldown (sight.go), and scans it with the code of pinner scan.
//  3. It replaces a pin that does harm, and the pods that wait in vain with its digest (repair.go).
//  4. It refreshes the workload under a follow rule, with the code of pinner refresh (follow.go).
//  5. It turns what it has found into Events (notices.go).
//
// Every step starts from what the cluster holds, and every write names the version that it replaces. So
// a new leader finishes what the last one began, and two that overlap do nothing twice.
package watch
