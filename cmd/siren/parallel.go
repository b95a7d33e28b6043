package main

import (
	"iter"
	"runtime"
	"sync"
)

// inOrder does work on items in parallel, and yields the results in the items' order.
// It runs only a little ahead of its consumer, so memory stays bounded however many items there are.
func inOrder[Item, Result any](items iter.Seq[Item], work func(Item) Result) iter.Seq[Result] {
	const lookahead = 16
	type task struct {
		item   Item
		result chan Result
	}
	return func(yield func(Result) bool) {
		tasks := make(chan task, lookahead*runtime.GOMAXPROCS(0))
		var workers sync.WaitGroup
		defer workers.Wait()
		defer close(tasks)
		for range runtime.GOMAXPROCS(0) {
			workers.Go(func() {
				for t := range tasks {
					t.result <- work(t.item)
				}
			})
		}
		var pending []chan Result
		for item := range items {
			if len(pending) == cap(tasks) {
				if !yield(<-pending[0]) {
					return
				}
				pending = pending[1:]
			}
			pending = append(pending, make(chan Result, 1))
			tasks <- task{item, pending[len(pending)-1]}
		}
		for _, result := range pending {
			if !yield(<-result) {
				return
			}
		}
	}
}
