package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets the heap reach 32 MB before the first collection. Then a small heap may grow fivefold between
// collections, and a large one only twofold. Most runs have little live memory, and would otherwise collect dozens of times.
func paceCollector() {
	const smallHeap, leastHeap, relaxed, usual = 32 << 20, 4 << 20, 400, 100 // Go scales its least heap by the percentage
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(-1)
	askForHugePages(smallHeap)
	debug.SetGCPercent(100 * smallHeap / leastHeap)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var afterCollection func(struct{})
	afterCollection = func(struct{}) {
		if metrics.Read(live); live[0].Value.Uint64() > smallHeap {
			debug.SetGCPercent(usual)
			return
		}
		debug.SetGCPercent(relaxed)
		runtime.AddCleanup(new(*byte), afterCollection, struct{}{})
	}
	runtime.AddCleanup(new(*byte), afterCollection, struct{}{})
}
