package judge

import (
	"pinner.dev/pinner/internal/source"
	"pinner.dev/pinner/internal/verdict"
)

// usualImages is as many as most pods have.
const usualImages = 4

// Room has the memory for one request and its Verdict, so that a server can use that again.
// Without it, they are half of a review's garbage.
type Room struct {
	request Request
	rulings [usualImages]Ruling
	wants   [usualImages]source.Want
	choices [usualImages]source.Choice
	entries [usualImages]verdict.Image
}

// Hold returns a copy of the request. Each decision on that, or on a copy of it, overwrites the last.
func (room *Room) Hold(req Request) *Request {
	req.rulings, req.wants, req.entries = room.rulings[:], room.wants[:], room.entries[:]
	req.Subject.Spare = room.choices[:]
	room.request = req
	return &room.request
}

// IsReusable reports false if the request has had to wait for something, which may still be using it.
func (room *Room) IsReusable() bool { return !room.request.Subject.HasWaited() }

// sized returns n zero values, in held if they fit.
func sized[T any](held []T, n int) []T {
	if held != nil && n <= len(held) {
		clear(held)
		return held[:n:n]
	}
	return make([]T, n)
}
