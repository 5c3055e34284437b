// Package reload applies files again when their content changes.
//
// It polls. That sees a ConfigMap's symlink swap, an editor's rename and a bind
// mount alike, where change notifications miss one or another.
//
// The first half of a file can be valid too, and nothing in it says that more is
// to come. So a file that was replaced counts at the next poll, and one that was
// written in place must be still for much longer. Neither counts while a program
// is known to have it open for writing.
package reload
