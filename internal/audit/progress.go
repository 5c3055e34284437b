package audit

import "sync"

// Progress is how far one step of a command has come.
type Progress struct {
	// What is counted, such as "pods listed".
	What string
	// Total is 0 if it is not known beforehand.
	Done, Total int
}

// Observer is told of progress, by one goroutine at a time. It may be nil.
type Observer func(Progress)

// End sends the zero Progress, which says that no step is under way.
func (o Observer) End() {
	if o != nil {
		o(Progress{})
	}
}

// Step announces a step, and returns the function that counts one more as done.
// Any goroutine may call that.
func (o Observer) Step(what string, total int) (count func()) {
	if o == nil {
		return func() {}
	}
	var mu sync.Mutex
	progress := Progress{What: what, Total: total}
	o(progress)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		progress.Done++
		o(progress)
	}
}
