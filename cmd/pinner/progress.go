package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"pinner.dev/pinner/internal/audit"
)

// statusLine is one line of a terminal, which is written over and over.
type statusLine struct {
	out   io.Writer
	width int
}

// newStatusLine is nil unless standard error is a terminal.
func newStatusLine(cmd *cobra.Command) *statusLine {
	file, ok := cmd.ErrOrStderr().(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	return &statusLine{out: file}
}

func (l *statusLine) show(text string) {
	_, _ = fmt.Fprintf(l.out, "\r%-*s", l.width, text)
	l.width = len(text)
}

// clear makes room for other output.
func (l *statusLine) clear() {
	if l.width > 0 {
		_, _ = io.WriteString(l.out, "\r"+strings.Repeat(" ", l.width)+"\r")
		l.width = 0
	}
}

// scanProgress shows the steps of a scan on one line, if standard error is a terminal.
func scanProgress(cmd *cobra.Command) audit.Observer {
	const stride = 100 // a list has no total, and can have 100,000 objects
	line := newStatusLine(cmd)
	if line == nil {
		return nil
	}
	return func(p audit.Progress) {
		switch {
		case p == audit.Progress{}:
			line.clear()
		case p.Total > 0:
			line.show(fmt.Sprintf("%d of %d %s", p.Done, p.Total, p.What))
		case p.Done%stride == 0:
			line.show(fmt.Sprintf("%d %s", p.Done, p.What))
		}
	}
}

// progress counts lookups on one line, if standard error is a terminal.
func progress(cmd *cobra.Command) func(started, finished int) {
	line := newStatusLine(cmd)
	if line == nil {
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
			line.clear()
		} else {
			line.show(fmt.Sprintf("resolved %d of %d", done, total))
		}
	}
}
