package waitstate

import (
	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/arg"
	"github.com/siren/siren/amdgpu/op"
)

// A role is a set of the ways in which an instruction touches a register.
type role uint16

const (
	itself role = 1 << iota // no register: the instruction as a whole
	result
	implicitWrite
	src0
	src1
	src2
	otherSource
	oldResult // the value of the destination that lanes or bits keep
	data
	address
	offset
	laneMask // a carry-in, or the mask of a select
	implicitRead

	numRoles   = iota
	anyWrite   = result | implicitWrite
	sources    = src0 | src1 | src2 | otherSource
	namedReads = sources | oldResult | data | address | offset
	anyRead    = namedReads | laneMask | implicitRead
)

// A file is a set of the kinds of register that rules tell apart.
type file uint16

const (
	noFile file = 1 << iota
	sgprs       // with the special ones that have no kind of their own
	vcc
	exec
	m0
	flatScratch
	vccz
	execz
	ldsDirect
	vgprs
	agprs

	numFiles = iota
	scalars  = sgprs | vcc | exec | m0 | flatScratch
	vectors  = vgprs | agprs
)

func fileOf(r amdgpu.Reg) file {
	switch {
	case r.Bank() == amdgpu.VGPRBank:
		return vgprs
	case r.Bank() == amdgpu.AGPRBank:
		return agprs
	case !r.IsPhysical():
		return noFile
	case !r.IsSpecial():
		return sgprs
	}
	switch r {
	case amdgpu.EXEC, amdgpu.EXECLo, amdgpu.EXECHi:
		return exec
	case amdgpu.VCC, amdgpu.VCCLo, amdgpu.VCCHi:
		return vcc
	case amdgpu.Mode, amdgpu.SCC, amdgpu.Null:
		return noFile
	case amdgpu.M0:
		return m0
	case amdgpu.FlatScratch, amdgpu.FlatScratchLo, amdgpu.FlatScratchHi:
		return flatScratch
	case amdgpu.SrcVCCZ:
		return vccz
	case amdgpu.SrcEXECZ:
		return execz
	case amdgpu.LDSDirect:
		return ldsDirect
	}
	return sgprs
}

func roleOf(spec *amdgpu.OperandSpec, c class) role {
	switch spec.Role {
	case amdgpu.RolePreserved:
		return oldResult
	case amdgpu.RoleData:
		return data
	case amdgpu.RoleBase, amdgpu.RoleDescriptor, amdgpu.RoleSampler:
		return address
	case amdgpu.RoleOffset:
		return offset
	}
	switch {
	case spec.Name == arg.Src0:
		return src0
	case spec.Name == arg.Src1:
		return src1
	case spec.Name == arg.Src2 && c&readsMask != 0:
		return laneMask
	case spec.Name == arg.Src2:
		return src2
	}
	return otherSource
}

// An access is one touch of a register, with the rows in which it can be the producer or the consumer.
type access struct {
	reg  amdgpu.Reg
	role role
	match
}

// An operation is what rules ask about an instruction besides its class and its registers.
type operation struct {
	code     op.Code
	passes   int8
	hardware hardwareField // of an s_setreg or s_getreg
}

// A step is an instruction as the rules see it.
type step struct {
	operation
	inst       *amdgpu.Inst
	target     *amdgpu.Target
	class      class
	candidates match
	states     int      // the wait states that it provides
	accesses   []access // only those that some row speaks of
}

// decode overwrites the step with an instruction of a class. It looks only for accesses that fit the wanted rows,
// which for most instructions are few or none.
func (s *step) decode(book *rulebook, t *amdgpu.Target, in *amdgpu.Inst, c class, wanted match) {
	s.operation, s.class, s.states, s.accesses = operation{code: in.Op}, c, 1, s.accesses[:0]
	s.inst, s.target = in, t
	switch {
	case c&(silent|inlineAsm) != 0:
		s.states = 0
	case in.Op == op.S_NOP:
		s.states = t.NopStates(in)
		return
	case c&mfma != 0:
		s.passes = int8(t.Passes(in))
	case c&(setReg|getReg) != 0:
		s.hardware = hardwareFieldOf(in)
	}
	if wanted.isEmpty() {
		return
	}
	s.candidates = book.matchClass(c).and(wanted)
	if !s.candidates.and(book.whole).isEmpty() {
		s.add(book, amdgpu.NoReg, itself)
	}
	if !s.candidates.and(book.writes).isEmpty() {
		s.addWrites(book, t, in)
	}
	if !s.candidates.and(book.reads).isEmpty() {
		s.addReads(book, t, in)
	}
}

func (s *step) addWrites(book *rulebook, t *amdgpu.Target, in *amdgpu.Inst) {
	d := in.Desc()
	for i := range in.Args[:min(d.NumResults(), len(in.Args))] {
		s.add(book, in.Args[i].Reg(), result)
	}
	for _, o := range in.Args[min(len(d.Operands()), len(in.Args)):] {
		switch {
		case o.Is(amdgpu.Def) && o.Is(amdgpu.Implicit) && !o.Is(amdgpu.Indexed):
			s.add(book, o.Reg(), implicitWrite)
		case o.Is(amdgpu.Def):
			s.add(book, o.Reg(), result)
		}
	}
	for _, r := range d.ImplicitDefs(t) {
		s.add(book, r, implicitWrite)
	}
	s.addIndexed(book, in, amdgpu.Def, result)
}

// addIndexed adds the registers that a bounded index may select.
func (s *step) addIndexed(book *rulebook, in *amdgpu.Inst, def amdgpu.OperandFlags, how role) {
	for _, o := range in.Reach() {
		if o.Flags&(amdgpu.Def|amdgpu.Undef) == def {
			s.add(book, o.Reg(), how)
		}
	}
}

func (s *step) addReads(book *rulebook, t *amdgpu.Target, in *amdgpu.Inst) {
	d := in.Desc()
	specs := d.Operands()
	for i := d.NumResults(); i < len(in.Args); i++ {
		switch o := &in.Args[i]; {
		case !o.IsReg():
		case i < len(specs):
			s.add(book, o.Reg(), roleOf(&specs[i], s.class))
		case o.Is(amdgpu.Def):
		case o.Is(amdgpu.Indexed):
			s.add(book, o.Reg(), otherSource)
		default:
			s.add(book, o.Reg(), implicitRead)
		}
	}
	s.addIndexed(book, in, 0, otherSource)
	if s.candidates.and(book.implicitReads).isEmpty() {
		return
	}
	for _, r := range d.ImplicitUses(t) {
		if r != amdgpu.Mode { // nearly every VALU operation reads it, and no row asks
			s.add(book, r, implicitRead)
		}
	}
}

func (s *step) add(book *rulebook, r amdgpu.Reg, how role) {
	where := fileOf(r)
	if how == implicitRead && where == vcc && s.class&readsMask != 0 {
		how = laneMask
	}
	if m := s.candidates.and(book.matchAccess(how, where)); !m.isEmpty() {
		s.accesses = append(s.accesses, access{r, how, m})
	}
}
