package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets a small heap grow fivefold between collections, and a large one only twofold.
// Most runs have little live memory, and would otherwise collect dozens of times for nothing.
func paceCollector() {
	const smallHeap, relaxed, usual = 32 << 20, 400, 100
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	debug.SetGCPercent(relaxed)
	var afterCollection func(struct{})
	afterCollection = func(struct{}) {
		if metrics.Read(live); live[0].Value.Uint64() > smallHeap {
			debug.SetGCPercent(usual)
		} else {
			runtime.AddCleanup(new(*byte), afterCollection, struct{}{})
		}
	}
	runtime.AddCleanup(new(*byte), afterCollection, struct{}{})
}
