package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// firstHeap is the size of the heap at the first collection.
const firstHeap = 64 << 20

// paceCollector puts off the first collection. After it, a small heap may grow fivefold between collections, a middling
// one by 128 MB, and a large one twofold. Most runs would otherwise collect dozens of times.
func paceCollector() {
	const leastHeap = 4 << 20 // Go scales its least heap by the percentage
	const room, relaxed, usual = 128 << 20, 400, 100
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(100 * firstHeap / leastHeap)
	askForHugePages()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var afterCollection func(struct{})
	afterCollection = func(struct{}) {
		metrics.Read(live)
		debug.SetGCPercent(int(min(max(100*room/(live[0].Value.Uint64()+1), usual), relaxed)))
		runtime.AddCleanup(new(*byte), afterCollection, struct{}{})
	}
	runtime.AddCleanup(new(*byte), afterCollection, struct{}{})
}
