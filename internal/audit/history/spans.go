package history

import (
	"slices"
	"sort"
	"time"
)

// Span is a stretch of time.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

func (s Span) isEmpty() bool { return !s.From.Before(s.To) }

func (s Span) within(from, to time.Time) Span {
	return Span{later(s.From, from).UTC(), slices.MinFunc([]time.Time{s.To, to}, time.Time.Compare).UTC()}
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// spans are in order, and none touches another.
type spans []Span

func (all *spans) add(s Span) {
	first := sort.Search(len(*all), func(i int) bool { return !(*all)[i].To.Before(s.From) })
	end := first
	for ; end < len(*all) && !(*all)[end].From.After(s.To); end++ {
		if s.To = later(s.To, (*all)[end].To); (*all)[end].From.Before(s.From) {
			s.From = (*all)[end].From
		}
	}
	*all = slices.Replace(*all, first, end, s)
}

// holes are the parts of a period that none of the spans covers. The spans must lie within it.
func (all spans) holes(period Span) (holes spans) {
	for _, s := range append(slices.Clip(all), Span{period.To, period.To}) {
		if hole := (Span{period.From, s.From}); !hole.isEmpty() {
			holes = append(holes, hole)
		}
		period.From = s.To
	}
	return holes
}
