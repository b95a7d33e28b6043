package proof

import (
	"errors"
	"fmt"
	"slices"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/legalize/compile/internal/regalloc"
)

// checkForm checks what each instruction shows by itself: that only its registers changed, and to ones that it may have.
func checkForm(f *amdgpu.Function, allocation *regalloc.Allocation, isUsable func(amdgpu.Reg) bool) error {
	sameLength := func(a, b *amdgpu.Block) bool { return a.ID == b.ID && len(a.Insts) == len(b.Insts) }
	if !slices.EqualFunc(f.Blocks, allocation.Function.Blocks, sameLength) {
		return errors.New("the blocks have changed")
	}
	setAside := slices.Concat(allocation.Lanes, allocation.Spares)
	isFree := func(r amdgpu.Reg) bool { return isUsable(r) && !slices.Contains(setAside, r) }
	if i := slices.IndexFunc(setAside, func(r amdgpu.Reg) bool { return !isUsable(r) }); i >= 0 {
		return fmt.Errorf("%s is set aside, but may not be used", setAside[i])
	}
	for _, t := range allocation.Transfers {
		slots := allocation.VectorSlots
		if t.Reg.Bank() == amdgpu.ScalarBank {
			slots = min(allocation.ScalarSlots, len(allocation.Lanes)*f.Target.WaveSize())
		}
		if t.Slot >= slots || t.Reg.Bits() != dwordBits || slices.Contains(setAside, t.Reg) {
			return fmt.Errorf("%s cannot be moved to or from slot %d", t.Reg, t.Slot)
		}
	}
	for block, b := range f.Blocks {
		for index := range b.Insts {
			want, got := &b.Insts[index], &allocation.Function.Blocks[block].Insts[index]
			if err := checkInst(f, want, got, isFree); err != nil {
				return fmt.Errorf("%s became %s: %w", want, got, err)
			}
		}
	}
	return nil
}

func checkInst(f *amdgpu.Function, want, got *amdgpu.Inst, isFree func(amdgpu.Reg) bool) error {
	if got.Op == op.KILL && (want.Op == op.IMPLICIT_DEF || isMove(f, want)) {
		return nil
	}
	if got.Op != want.Op || len(got.Args) != len(want.Args) {
		return errors.New("that is another instruction")
	}
	for i, o := range want.Args {
		switch r := got.Args[i].Reg(); {
		case !o.Reg().IsVirtual() && o.Value() != got.Args[i].Value(), o.Mods != got.Args[i].Mods:
			return fmt.Errorf("%s has changed", o)
		case o.Reg().IsVirtual() && !suits(f, o, r, isFree):
			return fmt.Errorf("%s may not lie in %s", o, r)
		case o.Is(amdgpu.Def):
			if err := checkResult(want, got, i); err != nil {
				return err
			}
		}
	}
	return nil
}

func suits(f *amdgpu.Function, o amdgpu.Operand, r amdgpu.Reg, isFree func(amdgpu.Reg) bool) bool {
	for i := range r.Dwords() {
		if !isFree(r.Resize(r.Dwords()).Slice(i, 1)) {
			return false
		}
	}
	if o.Sub == amdgpu.Whole {
		return f.Class(o.Reg()).Contains(r)
	}
	return r.Bits() == o.Sub.Bits() && r.Bank()&f.Banks(o) != 0 && r.IsHighHalf() == (o.Sub.BitOffset()%dwordBits != 0)
}

// checkResult wants a result in the register of the source that it is tied to, apart from other results, and if it is
// written early also apart from the other sources.
func checkResult(want, got *amdgpu.Inst, result int) error {
	specs := want.Desc().Operands()
	r := got.Args[result].Reg()
	isEarly := want.Args[result].Is(amdgpu.EarlyClobber) || result < len(specs) && specs[result].EarlyClobber
	for i, o := range got.Args {
		isTied := i < len(specs) && specs[i].TiedTo() == result ||
			o.Is(amdgpu.Implicit) && want.Args[i].Value() == want.Args[result].Value() || // it keeps the inactive lanes
			want.Extra != nil && slices.Contains(want.Extra.Ties, amdgpu.Tie{Def: result, Use: i})
		isOurs := want.Args[i].Reg().IsVirtual() || want.Args[result].Reg().IsVirtual()
		switch {
		case isTied && o.IsReg() && o.Reg() != r:
			return fmt.Errorf("%s is not tied to %s", o, r)
		case !isTied && i != result && isOurs && o.Reg().Overlaps(r) && (o.Is(amdgpu.Def) || isEarly && !o.Is(amdgpu.Undef)) &&
			want.Args[i].Value() != want.Args[result].Value():
			return fmt.Errorf("%s overlaps %s", r, o)
		}
	}
	return nil
}
