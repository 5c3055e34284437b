// Package watch is the background work of a running pinner. It reads the cluster from the
// inventory, and admission never waits for it.
//
// A Deployment's only pod is gone before its replacement is admitted, so what it runs must be
// noted beforehand. The sweep puts each revision's unpinned images before the judge, as /mutate
// would, and gathers the evidence for every digest in use. Replicas may sweep at once: they make
// pins of the same name, and the first one wins.
package watch
