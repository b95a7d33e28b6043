package amdgpu

import "github.com/siren/siren/amdgpu/op"

// A factRow holds what few opcodes have, and many share.
type factRow struct {
	access Access
	matrix MatrixShape
	image  imageShape
	marks  mark
}

// A mark is a trait that no hot path asks about.
type mark uint8

const (
	waitMark mark = 1 << iota
	savesEXECMark
	pseudoScalarMark
	reversedMark // the hardware's first source is named second
	mixedPrecisionMark
	sixteenMark
)

func (d *Desc) hasMark(m mark) bool { return opcodeFacts[d.facts].marks&m != 0 }

// IsWait reports whether the opcode only waits: for counters, for an event, or until the wave is idle.
func (d *Desc) IsWait() bool { return d.hasMark(waitMark) }

// SavesEXEC reports whether the opcode copies EXEC to its result before it changes EXEC.
func (d *Desc) SavesEXEC() bool { return d.hasMark(savesEXECMark) }

// IsPseudoScalar reports whether the opcode computes once for the wave on the vector ALU, like v_s_rcp_f32.
func (d *Desc) IsPseudoScalar() bool { return d.hasMark(pseudoScalarMark) }

// MayUseHalves reports whether a vector operation may read or write 16-bit values. It errs towards yes.
func (d *Desc) MayUseHalves() bool { return d.hasMark(sixteenMark) }

// IsVOPD3 reports whether the opcode is a dual-issued pair in the 96-bit encoding.
func (d *Desc) IsVOPD3() bool { return d.is(vopd3Trait) }

// A MatrixShape describes a multiplication of a Rows by Depth matrix with a Depth by Columns one.
type MatrixShape struct {
	Rows, Columns, Depth uint8
	InputBits            uint8 // of one element; 0 where operands choose the formats
	IsInteger            bool
	IsScaled             bool // whether the instruction has scales for its inputs
}

// Matrix returns the shape of an MFMA, WMMA or SWMMAC, and zero for any other opcode.
func (d *Desc) Matrix() MatrixShape { return opcodeFacts[d.facts].matrix }

// HasFormats reports whether operands choose among formats of 8, 6 and 4 bits for the inputs.
func (s MatrixShape) HasFormats() bool { return s.Rows != 0 && s.InputBits == 0 }

// An ImageKind is what an image opcode does.
type ImageKind uint8

// The kinds of image opcode.
const (
	NoImage ImageKind = iota
	ImageLoad
	ImageStore
	ImageAtomic
	ImageSample
	ImageGather
	ImageLoadSamples // image_msaa_load: one channel of four samples
	ImageLoadSample  // its early form on GFX10, in which dmask gives the size of the result
	ImageGetLOD
	ImageGetSize
	ImageRayTrace
)

// An imageShape says what an image's address holds beside the coordinates.
type imageShape struct {
	kind           ImageKind
	extras         uint8 // an offset, a bias and a compare value take a register each, whatever a16 says
	hasLevel       bool  // a level of detail, a clamp or a mip level follows the coordinates
	hasGradients   bool
	shortGradients bool
}

// ImageKind returns what an image opcode does.
func (d *Desc) ImageKind() ImageKind { return opcodeFacts[d.facts].image.kind }

// Sized returns the plain load, store or spill that is addressed like this one, but moves another number of bytes.
// Only a load of less than four bytes can be signed. A target need not support the result.
func (d *Desc) Sized(bytes int, isSigned bool) (op.Code, bool) {
	for code, isLinked := d.Related(nextSize); isLinked; code, isLinked = Describe(code).Related(nextSize) {
		if a := Describe(code).Access(); int(a.Bytes) == bytes && (a.Number == SignedNumber) == isSigned {
			return code, true
		}
		if code == d.code {
			break
		}
	}
	return op.Invalid, false
}
