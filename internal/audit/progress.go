package audit

import (
	"fmt"
	"sync"
)

// Observer is told in a few words how far a command has come, by one goroutine at a time. It may be nil.
type Observer func(progress string)

// End sends the empty text, which says that no step is under way.
func (o Observer) End() {
	if o != nil {
		o("")
	}
}

// Step announces a step, such as "pods listed", and returns the function that counts one more as done.
// Any goroutine may call that. total is 0 if it is not known beforehand.
func (o Observer) Step(what string, total int) (count func()) {
	const stride = 100 // a list has no total, and can have 100,000 objects
	if o == nil {
		return func() {}
	}
	show := func(done int) {
		if total > 0 {
			o(fmt.Sprintf("%d of %d %s", done, total, what))
		} else if done%stride == 0 {
			o(fmt.Sprintf("%d %s", done, what))
		}
	}
	show(0)
	var mu sync.Mutex
	var done int
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		show(done)
	}
}
