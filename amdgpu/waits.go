package amdgpu

// A WaitField is a run of bits in the 16-bit operand of a wait instruction. Its highest value waits for nothing.
type WaitField struct {
	shift, width uint8
	// vmcnt grew two more bits on GFX9, apart from its first four.
	highShift, highWidth uint8
}

// Max returns the field's highest value, or 0 if the target has no such field.
func (f WaitField) Max() int { return 1<<(f.width+f.highWidth) - 1 }

// Get extracts the field from an operand.
func (f WaitField) Get(operand int64) int {
	low, high := operand>>f.shift&(1<<f.width-1), operand>>f.highShift&(1<<f.highWidth-1)
	return int(low | high<<f.width)
}

// Set returns the operand with the field replaced.
func (f WaitField) Set(operand int64, value int) int64 {
	lowMask, highMask := int64(1)<<f.width-1, int64(1)<<f.highWidth-1
	operand &^= lowMask<<f.shift | highMask<<f.highShift
	return operand | int64(value)&lowMask<<f.shift | int64(value)>>f.width&highMask<<f.highShift
}

// WaitcntFields is the layout of the operand of s_waitcnt.
type WaitcntFields struct{ VM, Exp, LGKM WaitField }

// Waitcnt returns the layout of s_waitcnt on this target.
func (t *Target) Waitcnt() WaitcntFields {
	switch t.Generation() {
	case 6, 7, 8:
		return WaitcntFields{VM: WaitField{width: 4}, Exp: WaitField{shift: 4, width: 3}, LGKM: WaitField{shift: 8, width: 4}}
	case 9:
		return WaitcntFields{VM: WaitField{0, 4, 14, 2}, Exp: WaitField{shift: 4, width: 3}, LGKM: WaitField{shift: 8, width: 4}}
	case 10:
		return WaitcntFields{VM: WaitField{0, 4, 14, 2}, Exp: WaitField{shift: 4, width: 3}, LGKM: WaitField{shift: 8, width: 6}}
	}
	return WaitcntFields{VM: WaitField{shift: 10, width: 6}, Exp: WaitField{width: 3}, LGKM: WaitField{shift: 4, width: 6}}
}

// None returns the operand that waits for nothing.
func (w WaitcntFields) None() int64 { return allSet(w.VM, w.Exp, w.LGKM) }

// PairedWaitFields returns the layout of s_wait_loadcnt_dscnt and s_wait_storecnt_dscnt.
func PairedWaitFields() (memory, lds WaitField) {
	return WaitField{shift: 8, width: 6}, WaitField{width: 6}
}

// DepctrFields is the layout of the operand of s_waitcnt_depctr, which GFX12 calls s_wait_alu.
type DepctrFields struct{ SALUSDst, VALUVCC, VMEMVSrc, Hold, VALUSSrc, VALUSDst, VALUVDst WaitField }

// Depctr returns the layout of s_waitcnt_depctr on this target.
func (t *Target) Depctr() DepctrFields {
	fields := DepctrFields{
		SALUSDst: WaitField{width: 1}, VALUVCC: WaitField{shift: 1, width: 1}, VMEMVSrc: WaitField{shift: 2, width: 3},
		VALUSSrc: WaitField{shift: 8, width: 1}, VALUSDst: WaitField{shift: 9, width: 3}, VALUVDst: WaitField{shift: 12, width: 4},
	}
	if t.Generation() > 10 || t.version.Minor >= 3 {
		fields.Hold = WaitField{shift: 7, width: 1}
	}
	return fields
}

// None returns the operand that waits for nothing.
func (d DepctrFields) None() int64 {
	return allSet(d.SALUSDst, d.VALUVCC, d.VMEMVSrc, d.Hold, d.VALUSSrc, d.VALUSDst, d.VALUVDst)
}

func allSet(fields ...WaitField) int64 {
	var operand int64
	for _, f := range fields {
		operand = f.Set(operand, f.Max())
	}
	return operand
}
