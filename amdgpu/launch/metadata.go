package launch

// Unstated stands for a number that the metadata leaves out.
const Unstated = -1

// Metadata is what the runtime is told of a kernel, or PAL of a shader. Sizes are in bytes. Each lone number may be [Unstated].
type Metadata struct {
	Arguments                            []Argument // nil if they are not stated
	KernargSize, KernargAlignment        int
	GroupSegmentSize, PrivateSegmentSize int
	UsesDynamicStack                     bool

	WaveSize int
	// VGPRs includes the AGPRs where they share a file, and SGPRs the reserved ones.
	VGPRs, AGPRs, SGPRs int

	MaxWorkgroupSize int // in work-items
	// RequiredWorkgroupSize and ClusterSize are all 0 if they are not stated.
	RequiredWorkgroupSize, ClusterSize [3]int
}

// NewMetadata returns metadata that states nothing.
func NewMetadata() *Metadata {
	return &Metadata{
		KernargSize: Unstated, KernargAlignment: Unstated, GroupSegmentSize: Unstated, PrivateSegmentSize: Unstated,
		WaveSize: Unstated, VGPRs: Unstated, AGPRs: Unstated, SGPRs: Unstated, MaxWorkgroupSize: Unstated,
	}
}

// An Argument is a part of the kernarg segment.
type Argument struct {
	Name         string
	Offset, Size int
	// Kind is spelt as from code object version 3 on: "by_value", "global_buffer", "dynamic_shared_pointer",
	// "hidden_group_size_x" and so on.
	Kind         string
	AddressSpace string // of a pointer, such as "global" or "local"
	// PointeeAlignment is how the runtime aligns the LDS that it gives a "dynamic_shared_pointer". It is 0 if not stated.
	PointeeAlignment int
}
