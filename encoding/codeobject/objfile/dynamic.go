package objfile

import (
	"cmp"
	"debug/elf"
	"math/bits"
	"slices"

	"github.com/samber/lo"
)

func (l *linker) addDynamicTables() {
	const loaded, written = elf.SHF_ALLOC, elf.SHF_ALLOC | elf.SHF_WRITE
	l.dynamicSymbols, l.dynamicNames = table(".dynsym", elf.SHT_DYNSYM, loaded, 8, symbolSize), newNames(".dynstr", loaded)
	l.gnuHash, l.hash = table(".gnu.hash", elf.SHT_GNU_HASH, loaded, 8, 0), table(".hash", elf.SHT_HASH, loaded, 4, 4)
	l.relocations = table(".rela.dyn", elf.SHT_RELA, loaded, 8, relocationSize)
	l.dynamic, l.got = table(".dynamic", elf.SHT_DYNAMIC, written, 8, dynamicSize), table(".got", elf.SHT_PROGBITS, written, 8, 0)
	l.dynamicSymbols.link, l.dynamicSymbols.info, l.dynamic.link = l.dynamicNames.output, 1, l.dynamicNames.output
	l.gnuHash.link, l.hash.link, l.relocations.link = l.dynamicSymbols, l.dynamicSymbols, l.dynamicSymbols
	l.sections = []*output{l.dynamicSymbols, l.gnuHash, l.hash, l.dynamicNames.output, l.relocations}
}

// export chooses the symbols that the loader sees, and fills the two tables by which it finds them.
func (l *linker) export() {
	exported := lo.Filter(l.Symbols, func(s *Symbol, _ int) bool { return l.isExported(s) })
	defined, undefined := lo.FilterReject(exported, func(s *Symbol, _ int) bool { return l.isPlaced(s) })
	hashes := lo.SliceToMap(defined, func(s *Symbol) (*Symbol, uint32) { return s, gnuHash(s.Name) })
	buckets := uint32(max(len(defined)/4, 1))
	slices.SortStableFunc(defined, func(a, b *Symbol) int { return cmp.Compare(hashes[a]%buckets, hashes[b]%buckets) })
	l.exported = slices.Concat(undefined, defined)
	l.gnuHash.Data = gnuHashTable(lo.Map(defined, func(s *Symbol, _ int) uint32 { return hashes[s] }), buckets, uint32(len(undefined)+1))

	count := uint32(len(l.exported) + 1)
	heads, chains := make([]uint32, count), make([]uint32, count)
	for i, s := range l.exported {
		bucket := elfHash(s.Name) % count
		chains[i+1], heads[bucket] = heads[bucket], uint32(i+1)
	}
	l.hash.Data = appendRecords(nil, slices.Concat([]uint32{count, count}, heads, chains))
}

// gnuHashTable takes the hashes of the symbols from the index first on, which are sorted by bucket.
func gnuHashTable(hashes []uint32, buckets, first uint32) []byte {
	const filterBitsPerSymbol, secondShift = 12, 26
	filter := make([]uint64, 1<<bits.Len(uint(len(hashes)*filterBitsPerSymbol/64)))
	heads, chains := make([]uint32, buckets), make([]uint32, len(hashes))
	for i, hash := range hashes {
		filter[int(hash/64)%len(filter)] |= 1<<(hash%64) | 1<<(hash>>secondShift%64)
		heads[hash%buckets] = cmp.Or(heads[hash%buckets], first+uint32(i))
		if chains[i] = hash &^ 1; i == len(hashes)-1 || hashes[i+1]%buckets != hash%buckets {
			chains[i] |= 1 // the end of its bucket
		}
	}
	header := appendRecords(nil, []uint32{buckets, first, uint32(len(filter)), secondShift})
	return appendRecords(appendRecords(header, filter), slices.Concat(heads, chains))
}

func gnuHash(name string) uint32 {
	hash := uint32(5381)
	for _, c := range []byte(name) {
		hash = hash*33 + uint32(c)
	}
	return hash
}

func elfHash(name string) uint32 {
	var hash uint32
	for _, c := range []byte(name) {
		hash = hash<<4 + uint32(c)
		hash ^= hash >> 24 & 0xf0
	}
	return hash & 0x0fffffff
}

// fillDynamicTables writes the tables that hold addresses. Their sizes do not depend on the layout.
func (l *linker) fillDynamicTables() {
	numbers := make(map[*Symbol]uint32, len(l.exported))
	l.dynamicSymbols.Data = appendRecords(make([]byte, symbolSize), lo.Map(l.exported, func(s *Symbol, i int) elf.Sym64 {
		numbers[s] = uint32(i + 1)
		return l.record(s, l.dynamicNames)
	}))
	var relative, symbolic []elf.Rela64
	for _, d := range l.deferred {
		if l.isReplaceable(d.symbol) {
			symbolic = append(symbolic, elf.Rela64{Off: d.address(), Info: elf.R_INFO(numbers[d.symbol], uint32(Abs64)), Addend: d.addend})
		} else {
			relative = append(relative, elf.Rela64{Off: d.address(), Info: uint64(Relative64), Addend: int64(l.valueOf(d.symbol)) + d.addend})
		}
	}
	slices.SortFunc(relative, func(a, b elf.Rela64) int { return cmp.Compare(a.Off, b.Off) })
	slices.SortFunc(symbolic, func(a, b elf.Rela64) int { return cmp.Or(cmp.Compare(a.Info, b.Info), cmp.Compare(a.Off, b.Off)) })
	l.relocations.Data = appendRecords(nil, slices.Concat(relative, symbolic))

	var rows []elf.Dyn64
	add := func(tag elf.DynTag, value uint64) { rows = append(rows, elf.Dyn64{Tag: int64(tag), Val: value}) }
	if len(l.deferred) > 0 {
		add(elf.DT_RELA, l.relocations.Address)
		add(elf.DT_RELASZ, l.relocations.size())
		add(elf.DT_RELAENT, relocationSize)
	}
	if len(relative) > 0 {
		add(elf.DT_RELACOUNT, uint64(len(relative)))
	}
	add(elf.DT_SYMTAB, l.dynamicSymbols.Address)
	add(elf.DT_SYMENT, symbolSize)
	add(elf.DT_STRTAB, l.dynamicNames.Address)
	add(elf.DT_STRSZ, l.dynamicNames.size())
	add(elf.DT_GNU_HASH, l.gnuHash.Address)
	add(elf.DT_HASH, l.hash.Address)
	if table := l.withData(constructors); table != nil {
		add(elf.DT_INIT_ARRAY, table.Address)
		add(elf.DT_INIT_ARRAYSZ, table.size())
	}
	if table := l.withData(destructors); table != nil {
		add(elf.DT_FINI_ARRAY, table.Address)
		add(elf.DT_FINI_ARRAYSZ, table.size())
	}
	add(elf.DT_NULL, 0)
	l.dynamic.Data = appendRecords(nil, rows)
}
