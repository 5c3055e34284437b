// Package policy reads the policy file and holds the rules that need no lookup.
//
// A File is the document. A Policy is an immutable File with its revision; a
// request takes one Policy and keeps it to the end. Rules are a Policy as one
// namespace sees it.
//
// Every list of rules in a File shares one Scope. A new list gets its names, selectors
// and waivers by embedding that in its items.
package policy
