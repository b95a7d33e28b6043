// Package parallel spreads the readers' work over the processor's cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// For calls work with each index below count, and returns when all calls have.
func For(count int, work func(index int)) {
	var taken atomic.Int64
	run := func() {
		for i := int(taken.Add(1)); i <= count; i = int(taken.Add(1)) {
			work(i - 1)
		}
	}
	var helpers sync.WaitGroup
	for range min(count, runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(run)
	}
	run()
	helpers.Wait()
}
