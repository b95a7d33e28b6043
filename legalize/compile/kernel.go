package compile

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/build"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/launch"
	"github.com/siren/siren/amdgpu/op"
)

// A Signature declares what a kernel gets from its launch.
type Signature struct {
	Name       string
	Parameters []Parameter
	// Dimensions is how many of X, Y and Z have IDs. It is 1 if it is left out.
	Dimensions int
	// WorkgroupSize is what each launch must use. If it is left out, any size up to 1024 will do, and the kernel
	// gets only the registers that so large a workgroup leaves it.
	WorkgroupSize [3]int
	LDSBytes      int // for each workgroup, from address 0
}

// A Parameter is one argument of a kernel.
type Parameter struct {
	Name      string
	Bytes     int  // 4, 8, 16, 32 or 64, and also its alignment
	IsPointer bool // to global memory
}

// Pointer declares the address of a buffer in global memory.
func Pointer(name string) Parameter { return Parameter{Name: name, Bytes: 8, IsPointer: true} }

// Value declares an argument that is passed by value.
func Value(name string, bytes int) Parameter { return Parameter{Name: name, Bytes: bytes} }

// A Kernel is a builder whose function starts by putting what its signature declares into virtual registers.
// Those that the code does not read cost no instruction.
type Kernel struct {
	*build.Builder
	Arguments   []amdgpu.Operand // scalar, one for each parameter
	WorkgroupID []amdgpu.Operand // scalar, one for each dimension
	WorkItemID  []amdgpu.Operand // within the workgroup, one for each dimension
}

// NewKernel starts a kernel, with the descriptor and the metadata that its signature calls for.
// Set its function's IsSSA if the code will write each virtual register once.
func NewKernel(t *amdgpu.Target, s Signature) (*Kernel, error) {
	m, err := s.metadata(t)
	if err != nil {
		return nil, fmt.Errorf("kernel %s: %w", s.Name, err)
	}
	fields, err := s.descriptor(t, m)
	if err != nil {
		return nil, fmt.Errorf("kernel %s: %w", s.Name, err)
	}
	f := &amdgpu.Function{Name: s.Name, Target: t, Kind: amdgpu.Kernel, Descriptor: t.NewKernelDescriptor(0, 0, 0)}
	f.Descriptor.Launch = fields
	k := &Kernel{Builder: build.New(f)}
	var arguments amdgpu.Operand
	for _, input := range t.LaunchInputs(fields) {
		switch input.Field {
		case launch.KernargPointer:
			arguments = k.read(input, false)
		case launch.WorkgroupIDX, launch.WorkgroupIDY, launch.WorkgroupIDZ:
			k.WorkgroupID = append(k.WorkgroupID, k.read(input, true))
		case launch.WorkItemIDs:
			k.WorkItemID = append(k.WorkItemID, k.read(input, s.Dimensions > 1))
		}
	}
	for _, a := range m.Arguments {
		k.Arguments = append(k.Arguments, k.load(arguments, a))
	}
	return k, k.Err()
}

func (s *Signature) metadata(t *amdgpu.Target) (*launch.Metadata, error) {
	const largestWorkgroup, largestArgument, leastAlignment = 1024, 64, 4
	m := launch.NewMetadata()
	m.Arguments, m.KernargSize, m.KernargAlignment = []launch.Argument{}, 0, leastAlignment
	m.GroupSegmentSize, m.WaveSize, m.MaxWorkgroupSize = s.LDSBytes, t.WaveSize(), largestWorkgroup
	if size := s.WorkgroupSize; size != [3]int{} {
		m.RequiredWorkgroupSize = [3]int{cmp.Or(size[0], 1), cmp.Or(size[1], 1), cmp.Or(size[2], 1)}
		m.MaxWorkgroupSize = m.RequiredWorkgroupSize[0] * m.RequiredWorkgroupSize[1] * m.RequiredWorkgroupSize[2]
		if min(size[0], size[1], size[2]) < 0 || max(size[0], size[1], size[2], m.MaxWorkgroupSize) > largestWorkgroup {
			return nil, fmt.Errorf("a workgroup has from 1 to %d work-items, not %v", largestWorkgroup, size)
		}
	}
	for _, p := range s.Parameters {
		if p.Bytes < leastAlignment || p.Bytes > largestArgument || bits.OnesCount(uint(p.Bytes)) != 1 || p.IsPointer && p.Bytes != 8 {
			return nil, fmt.Errorf("parameter %s cannot have %d bytes", p.Name, p.Bytes)
		}
		a := launch.Argument{Name: p.Name, Offset: (m.KernargSize + p.Bytes - 1) / p.Bytes * p.Bytes, Size: p.Bytes, Kind: "by_value"}
		if p.IsPointer {
			a.Kind, a.AddressSpace = "global_buffer", "global"
		}
		m.Arguments, m.KernargSize, m.KernargAlignment = append(m.Arguments, a), a.Offset+a.Size, max(m.KernargAlignment, p.Bytes)
	}
	return m, nil
}

func (s *Signature) descriptor(t *amdgpu.Target, m *launch.Metadata) (*launch.Descriptor, error) {
	const keepDenormals, sgprsForInitBug = 3, 16
	dimensions := cmp.Or(s.Dimensions, 1)
	switch {
	case s.Name == "":
		return nil, errors.New("it needs a name")
	case dimensions < 1 || dimensions > 3:
		return nil, fmt.Errorf("a launch has 1, 2 or 3 dimensions, not %d", dimensions)
	}
	d := launch.New(t)
	d.SetMetadata(func() (*launch.Metadata, error) { return m, nil })
	errs := []error{
		d.Set(launch.GroupSegmentSize, s.LDSBytes), d.Set(launch.KernargSize, m.KernargSize), d.Set(launch.DenormMode32, keepDenormals),
		d.Set(launch.KernargPointer, min(len(s.Parameters), 1)), d.Set(launch.WorkItemIDs, dimensions-1),
		d.Set(launch.WorkgroupIDY, min(dimensions-1, 1)), d.Set(launch.WorkgroupIDZ, dimensions/3),
	}
	if !t.Has(feature.ArchitectedFlatScratch) { // spills may need it, and it moves the SGPRs after it
		errs = append(errs, d.Set(launch.PrivateSegmentBuffer, 1))
	}
	if t.Has(feature.UserSGPRInit16Bug) && t.WaveSize() == 32 {
		errs = append(errs, d.Set(launch.UserSGPRs, sgprsForInitBug-dimensions))
	}
	return d, errors.Join(errs...)
}

// read copies an input to a virtual register. isShared says whether other values may lie in the rest of its bits.
func (k *Kernel) read(input amdgpu.LaunchInput, isShared bool) amdgpu.Operand {
	const widthShift = 16
	value := k.NewReg(input.Reg.Bank(), input.Reg.Bits())
	k.Copy(value, input.Reg.Operand())
	switch {
	case input.Bits == 0 || !isShared:
		return value
	case input.Reg.Bank() == amdgpu.ScalarBank:
		return k.Compute(op.S_BFE_U32, value, amdgpu.Imm(int64(input.Bits<<widthShift|input.Shift)))
	}
	return k.Compute(op.V_BFE_U32_e64, value, amdgpu.Imm(int64(input.Shift)), amdgpu.Imm(int64(input.Bits)))
}

func (k *Kernel) load(arguments amdgpu.Operand, a launch.Argument) amdgpu.Operand {
	const dwordBytes = 4
	code, _ := amdgpu.Describe(op.S_LOAD_DWORD_IMM).Sized(a.Size, false)
	offset := a.Offset
	if k.Function.Target.Generation() <= 7 {
		offset /= dwordBytes
	}
	return k.Compute(code, arguments, amdgpu.Imm(int64(offset)))
}

// Barrier waits for all the work-items of the workgroup, and makes what they wrote before it visible to each other.
func (k *Kernel) Barrier() {
	const acquire, release, workgroupBarrier = 4, 5, -1 // LLVM's numbers for the orderings
	fence := func(ordering int64) {
		k.Emit(op.ATOMIC_FENCE, amdgpu.Imm(ordering), amdgpu.Imm(0))
		k.Accessing(amdgpu.MemOperand{Ordering: `syncscope("workgroup")`})
	}
	fence(release)
	if k.Function.Target.Encodes(op.S_BARRIER_WAIT) {
		k.Emit(op.S_BARRIER_SIGNAL_IMM, amdgpu.Imm(workgroupBarrier))
		k.Emit(op.S_BARRIER_WAIT, amdgpu.Imm(workgroupBarrier))
	} else {
		k.Emit(op.S_BARRIER)
	}
	fence(acquire)
}
