package codeobject_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/amdgputest"
	"github.com/siren/siren/amdgpu/feature"
	"github.com/siren/siren/amdgpu/flow"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm"
	"github.com/siren/siren/encoding/internal/disasm"
	"github.com/siren/siren/encoding/listing"
	"github.com/siren/siren/encoding/machine"
)

func TestCorpusBinariesAndListingsEqualTheirSource(t *testing.T) {
	for _, processor := range amdgputest.Processors() {
		t.Run(processor, func(t *testing.T) {
			choice := amdgpu.TargetChoice{ID: processor}
			var sources []*asm.File
			for _, file := range amdgputest.Corpus(t, processor, amdgputest.Assembly) {
				source, err := asm.Read(file.Data, asm.Options{Name: file.Name, Target: choice})
				require.NoError(t, err)
				sources = append(sources, source)
			}
			for _, stage := range []amdgputest.Stage{amdgputest.Object, amdgputest.CodeObject} {
				for i, file := range amdgputest.Corpus(t, processor, stage) {
					requireSameCode(t, &sources[i].Module, readOne(t, file.Data))
				}
			}
			for i, file := range amdgputest.Corpus(t, processor, amdgputest.Listing) {
				m, err := listing.Read(file.Data, listing.Options{Name: file.Name, Target: choice})
				require.NoError(t, err)
				requireSameCode(t, &sources[i].Module, m)
			}
		})
	}
}

func requireSameCode(t *testing.T, want, got *amdgpu.Module) {
	require.Len(t, got.Functions, len(want.Functions))
	for i, f := range want.Functions {
		g := got.Functions[i]
		require.Equal(t, disasm.Demangle(f.Name), disasm.Demangle(g.Name))
		require.Equal(t, f.Kind, g.Kind, f.Name)
		require.Equal(t, f.Target.ISA(), g.Target.ISA(), f.Name)
		if f.Descriptor != nil && g.Descriptor != nil {
			halfGranule := 4
			if f.Target.Has(feature.With1024AddressableVGPRs) {
				halfGranule = 8
			}
			require.InDelta(t, f.Descriptor.VGPRs+halfGranule, g.Descriptor.VGPRs, float64(halfGranule), f.Name)
			require.GreaterOrEqual(t, g.Descriptor.SGPRs, f.Descriptor.SGPRs, f.Name)
			require.Equal(t, f.Descriptor.AccumOffset, g.Descriptor.AccumOffset, f.Name)
		}
		for in, why := range flow.Unresolved(g) {
			t.Errorf("%s: %s", got.Locator.Locate(in.Pos), why)
		}
		decoded := instructions(g)
		for _, in := range instructions(f) {
			for len(decoded) > 1 && decoded[0].Op == op.S_NOP && !isSame(f.Target, in, decoded[0]) {
				require.Zero(t, decoded[0].Args[0].Imm(), "only what aligns a loop may be added")
				decoded = decoded[1:]
			}
			require.NotEmpty(t, decoded, f.Name)
			if !isSame(f.Target, in, decoded[0]) {
				t.Fatalf("%s is %s, but %s is %s", want.Locator.Locate(in.Pos), in, got.Locator.Locate(decoded[0].Pos), decoded[0])
			}
			decoded = decoded[1:]
		}
		require.Empty(t, decoded, f.Name)
	}
}

func instructions(f *amdgpu.Function) []*amdgpu.Inst {
	var all []*amdgpu.Inst
	for _, b := range f.Blocks {
		for i := range b.Insts {
			all = append(all, &b.Insts[i])
		}
	}
	return all
}

// isSame compares encodings and registers, since one encoding may have two opcodes, as with a null offset and one of 0.
func isSame(t *amdgpu.Target, source, decoded *amdgpu.Inst) bool {
	// On gfx90a, llc encodes cache policy bits in buffer_wbl2 that it does not print.
	if source.Op == op.BUFFER_WBL2 || slices.ContainsFunc(source.Args, func(o amdgpu.Operand) bool { return o.Kind == amdgpu.KindSymbol }) {
		return source.Op == decoded.Op
	}
	// llc extends the sign of a 16-bit literal in an object, and not in text.
	for i, spec := range decoded.Desc().Operands() {
		if o := &decoded.Args[i]; spec.Type == amdgpu.Int16 && o.IsImm() && int16(o.Imm()) == int16(source.Args[i].Imm()) {
			o.Set(source.Args[i])
		}
	}
	const followed = amdgpu.Local | amdgpu.TailCall
	want, wantErr := machine.Append(nil, t, source)
	got, gotErr := machine.Append(nil, t, decoded)
	return wantErr == nil && gotErr == nil && slices.Equal(want, got) && source.Flags&followed == decoded.Flags&followed &&
		slices.Equal(source.AppendDefs(nil, t), decoded.AppendDefs(nil, t)) &&
		(source.Desc().IsImage() || slices.Equal(source.AppendUses(nil, t), decoded.AppendUses(nil, t)))
}
