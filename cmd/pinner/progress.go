package main

import (
	"fmt"
	"os"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// statusLine returns a function that writes one line over and over, or nil unless standard error is a terminal.
// The empty text makes room for other output.
func statusLine(cmd *cobra.Command) (show func(text string)) {
	file, ok := cmd.ErrOrStderr().(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	width := 0
	return func(text string) {
		if text != "" {
			_, _ = fmt.Fprintf(file, "\r%-*s", width, text)
		} else if width > 0 {
			_, _ = fmt.Fprintf(file, "\r%*s\r", width, "")
		}
		width = len(text)
	}
}

// progress counts lookups on one line, if standard error is a terminal.
func progress(cmd *cobra.Command) func(started, finished int) {
	show := statusLine(cmd)
	if show == nil {
		return nil
	}
	var mu sync.Mutex
	var total, done int
	return func(started, finished int) {
		mu.Lock()
		defer mu.Unlock()
		total += started
		done += finished
		if done == total {
			show("")
		} else {
			show(fmt.Sprintf("resolved %d of %d", done, total))
		}
	}
}
