package server

import (
	"sync"

	"pinner.dev/pinner/internal/mutate"
	"pinner.dev/pinner/internal/record"
)

// exchange is the memory of one request, which the next can have.
type exchange struct {
	room     mutate.Room
	decision record.Decision
	reply    reviewReply
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func takeExchange() *exchange {
	x, _ := exchanges.Get().(*exchange)
	return x
}

func (x *exchange) release() {
	if x.room.IsReusable() {
		*x = exchange{}
		exchanges.Put(x)
	}
}
