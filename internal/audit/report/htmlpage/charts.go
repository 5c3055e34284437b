package htmlpage

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// thinnest is the least share of a chart, in percent, that a segment gets. One failure
// among thousands must still show.
const thinnest = 1.5

// radius is a ring's, in a drawing that is 100 wide.
const radius = 42

// segment is one state's part of a chart, in percent.
type segment struct {
	class         string
	start, length float64
}

func (t tally) segments() []segment {
	var lengths [len(states)]float64
	var sum float64
	for state, n := range t {
		if n > 0 {
			lengths[state] = max(thinnest, 100*float64(n)/float64(t.total()))
			sum += lengths[state]
		}
	}
	var all []segment
	var start float64
	for state, length := range lengths {
		if length > 0 {
			length *= 100 / sum
			all = append(all, segment{states[state].class, start, length})
			start += length
		}
	}
	return all
}

// chart is an empty drawing whose title gives the figures, to a pointer and to a screen reader.
func chart(class, question string, t tally) *node {
	var figures []string
	for state, n := range t {
		if n > 0 {
			figures = append(figures, number(n)+" "+strings.ToLower(states[state].word))
		}
	}
	return el("svg."+class, say("title", question+": "+strings.Join(figures, ", "))).set("role", "img")
}

func bar(question string, t tally) *node {
	svg := chart("bar", question, t).set("viewBox", "0 0 100 10").set("preserveAspectRatio", "none")
	for _, s := range t.segments() {
		svg.add(el("rect."+s.class).set("x", decimal(s.start)).set("width", decimal(s.length)).set("height", "10"))
	}
	return svg
}

func ring(question string, t tally) *node {
	svg := chart("ring", question, t).set("viewBox", "-50 -50 100 100").add(el("circle.track").set("r", decimal(radius)))
	for _, s := range t.segments() {
		svg.add(el("path."+s.class).set("d", s.arc()))
	}
	return svg.add(say("text", t.share()).set("y", "8"))
}

// arc is a segment's path on the ring. It has two halves, since one SVG arc cannot be a whole circle.
func (s segment) arc() string {
	arcTo := fmt.Sprintf(" A%d %d 0 0 1 ", radius, radius)
	return "M" + onRing(s.start) + arcTo + onRing(s.start+s.length/2) + arcTo + onRing(s.start+s.length)
}

// onRing is the point that lies some percent of the way round, clockwise from the top.
func onRing(percent float64) string {
	sin, cos := math.Sincos(2 * math.Pi * percent / 100)
	return decimal(radius*sin) + " " + decimal(-radius*cos)
}

func decimal(x float64) string { return strconv.FormatFloat(x, 'f', 2, 64) }
