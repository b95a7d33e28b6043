package main

import (
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// askForHugePages has the kernel supply the first heap in pages of 2 MB. A short run would otherwise spend a third of
// its time on page faults. Go has no setting for that, so this marks a block and frees it untouched. The block is a
// goroutine's stack, since Go frees that without a collection. If Go lays out its memory otherwise, only speed is lost.
func askForHugePages() {
	const hugePage, leastAtEnd = 2 << 20, 128 << 10 // Go puts so large an object at the end of the heap
	// The rest of the current huge page has small ones already, so it is filled, and never touched.
	end := make([]byte, leastAtEnd)
	rest := make([]byte, -(uintptr(unsafe.Pointer(&end[0]))+leastAtEnd)%hugePage)
	var marked sync.WaitGroup
	marked.Go(func() { markStack(nil) })
	marked.Wait()
	runtime.KeepAlive(end)
	runtime.KeepAlive(rest)
}

// markStack asks for huge pages for its stack. The room for the result of a call that never happens makes the stack
// as large as the first heap, since Go rounds it up to a power of two.
//
//go:noinline
func markStack(never func() [firstHeap * 3 / 4]byte) {
	if never != nil {
		never()
	}
	var nearTop byte
	page := uintptr(unix.Getpagesize())
	top := (uintptr(unsafe.Pointer(&nearTop)) + page - 1) &^ (page - 1)
	_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, top-firstHeap, firstHeap, unix.MADV_HUGEPAGE) // it is only advice
}
