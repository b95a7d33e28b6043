package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets the heap reach 64 MB before the first collection. Then a small heap may grow fivefold between
// collections, a middling one by 128 MB, and a large one twofold. Most runs would otherwise collect dozens of times.
func paceCollector() {
	const firstHeap, leastHeap = 64 << 20, 4 << 20 // Go scales its least heap by the percentage
	const room, relaxed, usual = 128 << 20, 400, 100
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(-1)
	askForHugePages(firstHeap)
	debug.SetGCPercent(100 * firstHeap / leastHeap)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var afterCollection func(struct{})
	afterCollection = func(struct{}) {
		metrics.Read(live)
		debug.SetGCPercent(int(min(max(100*room/(live[0].Value.Uint64()+1), usual), relaxed)))
		runtime.AddCleanup(new(*byte), afterCollection, struct{}{})
	}
	runtime.AddCleanup(new(*byte), afterCollection, struct{}{})
}
