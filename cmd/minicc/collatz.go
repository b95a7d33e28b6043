package main

// collatz counts the steps that take a number to 1, up to a limit. It is a kernel, and also its own reference.
func collatz(id uint32, steps, starts []uint32, limit uint32) {
	n := starts[id]
	count := uint32(0)
	for n > 1 {
		if n&1 == 0 {
			n >>= 1
		} else {
			n = 3*n + 1
		}
		count++
		if count == limit {
			n = 0
			count |= 0xdead0000
		}
	}
	steps[id] = count
}
