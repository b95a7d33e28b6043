// Package ordered spreads work over the processors, and keeps the order of its results.
package ordered

import "runtime"

// Stream works on items in parallel, and hands what each emits to consume, in the items' order.
// Work runs only a little ahead of its consumer, so memory stays bounded however much is emitted.
func Stream[Item, Result any](items []Item, work func(item Item, emit func(Result)), consume func(Result)) {
	if len(items) == 1 {
		work(items[0], consume)
		return
	}
	const lookahead = 4
	streams := make(chan chan Result, lookahead*runtime.GOMAXPROCS(0))
	go func() {
		defer close(streams)
		busy := make(chan struct{}, runtime.GOMAXPROCS(0))
		for _, item := range items {
			stream := make(chan Result, lookahead)
			streams <- stream
			busy <- struct{}{}
			go func() {
				work(item, func(r Result) { stream <- r })
				close(stream)
				<-busy
			}()
		}
	}()
	for stream := range streams {
		for result := range stream {
			consume(result)
		}
	}
}
