// Package inventory is pinner's one view of a cluster: its workloads and their revisions,
// pods, pins and locks, and the labels of its namespaces.
//
// A command calls Read once. The service calls Follow, and a watch keeps the view up to
// date. Both decode one object at a time and keep only the fields that pinner needs. Those
// of controllers and pods are packed, and pods that are alike share them. An object that does not decode is noted as not checked.
//
// One namespace can make an Inventory hold MaxBytes. Past that, its largest collection is
// dropped and noted as not checked, until it fits again. No other namespace is affected.
//
// Admission asks small questions, such as Pins and Locks. Whatever looks at workloads takes
// a Namespace, which is a snapshot with every pod and pin under its revision.
package inventory
