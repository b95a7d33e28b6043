package main

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// askForHugePages has the kernel supply the next bytes of the heap in pages of 2 MB. A short run would otherwise spend
// a third of its time on page faults. Go has no setting for that, so this marks a block and frees it untouched.
func askForHugePages(bytes int) {
	if unix.Madvise(make([]byte, bytes), unix.MADV_HUGEPAGE) == nil {
		runtime.GC()
	}
}
