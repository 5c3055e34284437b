// Package kube is a small typed client for the API server. Callers bring their
// own types, so they decode and keep only the fields that they need, and the
// binary does without the generated clientset and its memory.
package kube
