package amdgpu

// An Access says what an opcode does to memory, for one lane. Its operands say where.
type Access struct {
	Kind AccessKind
	// Bytes is the size of one element in memory. It is 0 where a format, a descriptor or M0 decides.
	Bytes uint8
	// Elements is 2 for the LDS operations with two offsets, such as ds_read2_b32, and else 1.
	Elements uint8
	// Stride is how many bytes one step of offset0 and offset1 is. For a transfer to or from the LDS address in M0, it
	// is how far apart the lanes lie there.
	Stride uint16
	Number NumberKind // how a narrow load extends its element, or how an atomic computes
	Half   SubReg     // [LowHalf] or [HighHalf] if only that part of a 32-bit data register is written or read
	Buffer BufferAddress
	Atomic AtomicOperation
	Flags  AccessFlags
}

// Access returns what the opcode does to memory. The caller must not modify it.
func (d *Desc) Access() *Access { return &opcodeFacts[d.facts].access }

// Is reports whether the access has any of the flags.
func (a *Access) Is(flags AccessFlags) bool { return a.Flags&flags != 0 }

// An AccessKind is the direction in which an opcode moves data.
type AccessKind uint8

// The kinds of access.
const (
	NoAccess     AccessKind = iota // also ds_permute and ds_swizzle, prefetches and the control of caches
	LoadAccess                     // from memory or LDS to registers
	StoreAccess                    // from registers to memory or LDS
	AtomicAccess                   // reads and writes one place, indivisibly
	LoadToLDS                      // from memory to LDS
	StoreFromLDS                   // from LDS to memory
	OtherAccess                    // to counters, stacks and parameters whose layout the hardware keeps
)

// A NumberKind says how bits are read.
type NumberKind uint8

// The kinds of number.
const (
	UnsignedNumber NumberKind = iota // or plain bits
	SignedNumber
	FloatNumber
	PackedFloat16Number
	PackedBFloat16Number
)

// A BufferAddress says what vaddr is to a vector buffer operation.
type BufferAddress uint8

// The ways to address a buffer.
const (
	NoVectorAddress BufferAddress = iota
	ByOffset                      // offen
	ByIndex                       // idxen
	ByIndexAndOffset
	ByAddress64 // addr64
)

// An AtomicOperation is how an atomic combines memory with its data.
type AtomicOperation uint8

// The atomic operations.
const (
	NoAtomic AtomicOperation = iota
	AtomicSwap
	AtomicCompareSwap  // the first data is the new value, and the second is compared
	AtomicCompareStore // the first data is compared, and the second is the new value
	AtomicAdd
	AtomicSub
	AtomicReverseSub
	AtomicMin
	AtomicMax
	AtomicAnd
	AtomicOr
	AtomicXor
	AtomicMaskOr
	AtomicIncrement
	AtomicDecrement
	AtomicClampedSub
	AtomicConditionalSub
	AtomicBarrierArrive // at a barrier that is kept in LDS
	OtherAtomic
)

// AccessFlags are the peculiarities of an access.
type AccessFlags uint16

// The flags of an access.
const (
	FormattedAccess  AccessFlags = 1 << iota // converts by a buffer's or an image's format
	TransposedAccess                         // a lane receives parts of what other lanes address
	ByLaneNumber                             // addtid: the lane's number times four is part of the address
	BlockAccess                              // M0 selects among 32 registers
	WithStatus                               // tfe: one more register receives a status
	FromSecondPlace                          // src2: the data comes from another place in LDS
	AsyncAccess                              // counts on asynccnt
	TensorAccess                             // descriptors give both sides; counts on tensorcnt
	ClusterAccess                            // may deliver to the other workgroups of a cluster
	MonitoredAccess
	ScalarScratch // a scalar access to scratch memory
	Prefetch      // only fills a cache
)
