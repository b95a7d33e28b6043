package amdgputest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// A Shape is a kind of random program. All but AssemblyCode are callable functions in SSA form, with scalar registers that
// are copied from vector ones, and return their results in VGPRs.
type Shape uint8

// The shapes.
const (
	ScalarCode     Shape = iota // scalar operations and the users of their SCC, in one block
	UniformFlow                 // the same, with branches and loops that the whole wave takes, and PHIs
	DivergentFlow               // the same, under SI_IF, SI_ELSE and SI_LOOP
	ExecChanges                 // the same, with writes to EXEC between a value and its users
	VectorOperands              // vector operations in every encoding, with any operand in any place
	MemoryAccesses              // per-lane addresses, offsets, descriptors and lane selects
	AssemblyCode                // a kernel of vector operations on physical registers, with too many scalar operands

	NumShapes
)

func (s Shape) String() string {
	return [...]string{"scalar", "uniform", "divergent", "exec", "operands", "memory", "assembly", "none"}[min(s, NumShapes)]
}

// A Generator makes small random programs for a legalizer. It is safe for concurrent use.
type Generator struct {
	target                 *amdgpu.Target
	scalar, vector, memory []op.Code
	encodings              [][]op.Code // the vector opcodes, in groups that are drawn equally often
}

// NewGenerator returns a generator that uses those opcodes of a target that are accepted, such as by emu.Supports.
func NewGenerator(t *amdgpu.Target, accept func(op.Code) bool) *Generator {
	g := &Generator{target: t}
	groups := map[[4]bool]int{}
	for code := range op.All() {
		switch d := amdgpu.Describe(code); {
		case !t.Supports(code):
		case isScalarOperation(d, t) && accept(code):
			g.scalar = append(g.scalar, code)
		case isMemoryAccess(d) && t.Encodes(code) && accept(code):
			g.memory = append(g.memory, code)
		case isVectorOperation(d, t) && accept(code):
			encoding := [...]bool{d.IsVOP3P(), d.IsSDWA(), d.IsDPP(), d.IsVOP3()}
			if _, found := groups[encoding]; !found {
				groups[encoding], g.encodings = len(g.encodings), append(g.encodings, nil)
			}
			g.vector, g.encodings[groups[encoding]] = append(g.vector, code), append(g.encodings[groups[encoding]], code)
		}
	}
	return g
}

// Opcodes returns the opcodes from which the generator draws.
func (g *Generator) Opcodes() []op.Code { return slices.Concat(g.scalar, g.vector, g.memory) }

func nameHas(d *amdgpu.Desc, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(d.Code().String(), part) })
}

func isScalarOperation(d *amdgpu.Desc, t *amdgpu.Target) bool {
	if slices.Contains([]op.Code{
		op.S_ADD_U64_PSEUDO, op.S_SUB_U64_PSEUDO, op.S_UADDO_PSEUDO, op.S_USUBO_PSEUDO, op.S_ADD_CO_PSEUDO, op.S_SUB_CO_PSEUDO,
	}, d.Code()) {
		return true
	}
	isALU := d.IsSOP1() || d.IsSOP2() || d.IsSOPC() || d.IsSOPK() || d.IsPseudoScalar()
	// A conditional move reads its result, which SSA form cannot say.
	return isALU && t.Encodes(d.Code()) && !d.IsTerminator() &&
		!nameHas(d, "EXEC", "CMOV", "PC_", "WAIT", "BARRIER", "sideeffects")
}

func isVectorOperation(d *amdgpu.Desc, t *amdgpu.Target) bool {
	for _, spec := range d.Operands() {
		class := spec.Class(t)
		if strings.Contains(class.String(), "lo128") || d.IsDPP() && class.Bits() > 32 && class.Banks() != amdgpu.ScalarBank {
			return false // only for physical registers, or only with a few controls
		}
	}
	return d.IsVALU() && t.Encodes(d.Code()) && d.Has(arg.Src0) && !d.Has(arg.DPP8) && !d.IsVOPD() && !d.IsPseudoScalar() &&
		!nameHas(d, "CMPX", "CMPSX", "LANE", "SWAP", "_gfx10", "_gfx11", "_gfx12", "_vi")
}

func isMemoryAccess(d *amdgpu.Desc) bool {
	if d.IsImage() {
		return nameHas(d, "IMAGE_LOAD_V1_V1", "IMAGE_SAMPLE_LZ_V1_V1")
	}
	return (d.IsSMEM() || d.IsVMEM() || d.IsDS()) && !d.IsSpill() && !d.IsScalarStore() &&
		nameHas(d, "LOAD", "STORE", "DS_READ", "DS_WRITE", "ATOMIC_ADD_OFF") &&
		!nameHas(d, "CMPSTORE", "D16", "_t16", "_agpr", "_ec", "FORMAT_XY", "X16", "_gfx10", "_gfx11", "_gfx12", "_vi")
}

// Program returns the program of a shape that a seed stands for.
func (g *Generator) Program(shape Shape, seed uint64) *amdgpu.Function {
	p := &program{
		Generator: g, Rand: rand.New(rand.NewPCG(seed, uint64(shape))), shape: shape,
		f: &amdgpu.Function{Name: fmt.Sprint(shape, "_", seed), Target: g.target},
	}
	p.block = p.f.NewBlock()
	if shape == AssemblyCode {
		p.kernel()
		return p.f
	}
	p.f.Kind, p.f.IsSSA, p.f.IsMIR = amdgpu.Callable, true, true
	p.arguments()
	switch shape {
	case UniformFlow, DivergentFlow, ExecChanges:
		p.scalarSteps(1)
		p.region(maxNesting)
		p.scalarSteps(2)
	case VectorOperands:
		p.repeat(3, p.vectorStep)
	case MemoryAccesses:
		p.scalarSteps(1)
		p.repeat(2, p.memoryStep)
	default:
		p.scalarSteps(7)
	}
	p.returnResults()
	return p.f
}
