// Package parallel spreads work over the processors, and keeps the order of its results.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// For calls work with each index below count, and returns when all calls have. It suits many small pieces of work.
// They are started in order, so one may wait for an earlier one.
func For(count int, work func(index int)) {
	var taken atomic.Int64
	run := func() {
		for i := int(taken.Add(1)) - 1; i < count; i = int(taken.Add(1)) - 1 {
			work(i)
		}
	}
	var helpers sync.WaitGroup
	for range min(count, runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(run)
	}
	run()
	helpers.Wait()
}

// Map works as [For] does, and returns the result for each index.
func Map[Result any](count int, work func(index int) Result) []Result {
	results := make([]Result, count)
	For(count, func(i int) { results[i] = work(i) })
	return results
}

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
