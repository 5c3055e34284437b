package servicetest

import (
	"flag"
	"runtime"
	"strconv"
	"testing"
)

// Main runs the tests of a package in which most wait for a timer. It lets twice as many run side by side as there are cores.
func Main(m *testing.M) {
	_ = flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))) // the flag exists, and -parallel still wins
	m.Run()
}
