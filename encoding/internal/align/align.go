// Package align rounds sizes and addresses.
package align

// Up returns the least multiple of an alignment that is not below n. An alignment of 0 counts as 1, as in ELF.
func Up[N int | uint64](n, alignment N) N {
	alignment = max(alignment, 1)
	return (n + alignment - 1) / alignment * alignment
}
