package asm

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
	"github.com/siren/siren/encoding/machine"
)

// Encode returns the machine code of each instruction, in the order of the source, which must not have been edited.
// Branch offsets and label arithmetic are filled in; what only a linker can know is 0. An error is a [*diag.Error].
func (f *File) Encode() ([][]byte, error) {
	all, err := f.encodeAll(site.isInstruction)
	return lo.Map(all, func(e encoded, _ int) []byte { return e.code }), err
}

// maxFilling bounds the bytes that an image has besides its instructions.
const maxFilling = 64 << 20

// Image is like [File.Encode], but returns the instructions in one piece, a section after another, at their distances.
// An s_nop stands for each word of padding or data between two of them.
func (f *File) Image() ([]byte, error) {
	all, err := f.encodeAll(site.isInstruction)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(all, func(a, b encoded) int {
		return cmp.Or(cmp.Compare(f.sites[a.pos].section, f.sites[b.pos].section), cmp.Compare(f.addressOf(a.pos), f.addressOf(b.pos)))
	})
	nop := []byte{0, 0, 0x80, 0xbf} // on every processor
	var image []byte
	filling := 0
	for i, e := range all {
		if previous := all[max(i-1, 0)]; i > 0 && f.sites[previous.pos].section == f.sites[e.pos].section {
			gap := max(int(f.addressOf(e.pos)-f.addressOf(previous.pos))-len(previous.code), 0)
			if filling += gap; filling > maxFilling {
				return nil, f.errorAt(e.pos, "the padding and data in the code pass the limit of %d MiB", maxFilling>>20)
			}
			image = append(append(image, make([]byte, gap%wordSize)...), bytes.Repeat(nop, gap/wordSize)...)
		}
		image = append(image, e.code...)
	}
	return image, nil
}

type encoded struct {
	pos  diag.Pos
	code []byte
}

func (f *File) encodeAll(isWanted func(site) bool) ([]encoded, error) {
	if f.isEdited() {
		return nil, f.errorAt(0, "the functions have been edited: encode them with package machine, or read their Bytes")
	}
	for _, finding := range f.Findings {
		if finding.Severity == diag.SeverityError || finding.Rule == &unreadRule {
			return nil, f.errorAt(finding.At.Pos, "%s", finding.Message)
		}
	}
	var all []encoded
	for _, function := range f.Functions {
		blocks := blockAddresses(function, func(in *amdgpu.Inst) site { return f.sites[in.Pos] })
		for _, b := range function.Blocks {
			if b.Pos != 0 { // a label may stand before padding
				blocks[b.ID] = f.addressOf(b.Pos)
			}
		}
		for in := range instructions(function) {
			if !isWanted(f.sites[in.Pos]) {
				continue
			}
			code, err := f.encode(function.Target, in, blocks)
			if err != nil {
				return nil, &diag.Error{Location: f.Locate(in.Pos), Cause: err.Error(), Err: err}
			}
			all = append(all, encoded{in.Pos, code})
		}
	}
	slices.SortFunc(all, func(a, b encoded) int { return cmp.Compare(a.pos, b.pos) })
	return all, nil
}

func (f *File) encode(t *amdgpu.Target, in *amdgpu.Inst, blocks []int64) ([]byte, error) {
	if o := branchOperand(in); o != nil && o.Kind == amdgpu.KindBlock {
		words, _ := branchOffset(f.addressOf(in.Pos), blocks[o.Block()])
		in = new(in.Clone())
		*branchOperand(in) = amdgpu.Imm(words)
	}
	return machine.Append(nil, t, in)
}
