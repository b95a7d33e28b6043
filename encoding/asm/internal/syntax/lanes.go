package syntax

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/feature"
)

// This file holds the operands that move data between lanes: DPP controls and swizzles.

const quadLanes, dpp8Lanes = 4, 8

// readLanes reads a source lane for each lane of a group.
func (p *Parser) readLanes(lanes int) int64 {
	start := p.At
	packed, length := p.readArray(laneBits(lanes), lanes)
	if length != lanes {
		p.FailAt(start, "expected %d lanes, but found %d", lanes, length)
	}
	return packed
}

func laneBits(lanes int) int { return bits.Len(uint(lanes - 1)) }

// A dppControl is a run of codes, for the arguments from first to last. It takes no argument if last is 0.
type dppControl struct {
	name              string
	code, first, last int64
}

const lastQuadPerm = 0xff

var dppControls = [...]dppControl{
	{"row_shl", 0x101, 1, 15}, {"row_shr", 0x111, 1, 15}, {"row_ror", 0x121, 1, 15},
	{"wave_shl", 0x130, 1, 1}, {"wave_rol", 0x134, 1, 1}, {"wave_shr", 0x138, 1, 1}, {"wave_ror", 0x13c, 1, 1},
	{"row_mirror", 0x140, 0, 0}, {"row_half_mirror", 0x141, 0, 0},
	{"row_bcast", 0x142, 15, 15}, {"row_bcast", 0x143, 31, 31},
	{"row_share", 0x150, 0, 15}, {"row_newbcast", 0x150, 0, 15}, {"row_xmask", 0x160, 0, 15},
}

func findDPPControl(name string) (dppControl, bool) {
	for _, control := range &dppControls {
		if control.name == name {
			return control, true
		}
	}
	return dppControl{}, false
}

// isMisnamed reports whether the target calls the control's codes by another name.
func (c dppControl) isMisnamed(t *amdgpu.Target) bool {
	if t.Has(feature.GFX90AInsts) {
		return c.name == "row_share"
	}
	return c.name == "row_newbcast"
}

func (p *Parser) readDPPControl(name string) int64 {
	n := p.Int()
	for _, control := range &dppControls {
		if control.name == name && n >= control.first && n <= control.last && !control.isMisnamed(p.target) {
			return control.code + n - control.first
		}
	}
	p.complainf("%s has no DPP control %s:%d", p.target.Processor(), name, n)
	return 0
}

func appendDPPControl(text []byte, t *amdgpu.Target, code int64) []byte {
	if code <= lastQuadPerm {
		return appendArray(append(text, "quad_perm:"...), code, laneBits(quadLanes), quadLanes)
	}
	for _, control := range &dppControls {
		switch n := code - control.code + control.first; {
		case n < control.first || n > control.last || control.isMisnamed(t):
		case control.last == 0:
			return append(text, control.name...)
		default:
			return fmt.Appendf(text, "%s:%d", control.name, n)
		}
	}
	return fmt.Appendf(text, "/* invalid dpp_ctrl %#x */", code)
}

// The offset of ds_swizzle_b32 holds a mode, or three masks that give each lane's source: (lane & and | or) ^ xor.
const (
	quadPermMode, rotateMode, fftMode = 0x8000, 0xc000, 0xe000

	swizzleBits       = 5
	swizzleMask       = 1<<swizzleBits - 1
	orShift, xorShift = swizzleBits, 2 * swizzleBits
)

func (p *Parser) readOffset() int64 {
	if p.Peek()|0x20 != 's' || !p.Call("swizzle") {
		return p.Int()
	}
	defer p.Expect(')')
	start := p.At
	next := func(low, high int64) int64 {
		p.Expect(',')
		return p.IntIn(low, high)
	}
	groupSize := func(low, high int64) int64 {
		size := next(low, high)
		if size&(size-1) != 0 {
			p.FailAt(start, "the size of a group must be a power of two")
		}
		return size
	}
	mode := strings.ToUpper(p.Word())
	if (mode == "FFT" || mode == "ROTATE") && p.target.Generation() < 9 {
		p.complainf("%s has no swizzle mode %s", p.target.Processor(), mode)
	}
	switch mode {
	case "QUAD_PERM":
		return quadPermMode | next(0, 3) | next(0, 3)<<2 | next(0, 3)<<4 | next(0, 3)<<6
	case "BITMASK_PERM":
		p.Expect(',')
		return p.readLaneMask()
	case "BROADCAST":
		size := groupSize(2, 32)
		return swizzleMask - size + 1 | next(0, size-1)<<orShift
	case "SWAP":
		return swizzleMask | groupSize(1, 16)<<xorShift
	case "REVERSE":
		return swizzleMask | (groupSize(2, 32)-1)<<xorShift
	case "FFT":
		return fftMode | next(0, swizzleMask)
	case "ROTATE":
		return rotateMode | next(0, 1)<<xorShift | next(0, swizzleMask)<<orShift
	}
	p.At = start
	p.Expected("a swizzle mode")
	return 0
}

// What a character of a lane mask does to its bit: force 0, force 1, preserve, invert.
const laneMaskCharacters = "01pi"

func (p *Parser) readLaneMask() (masks int64) {
	start := p.At
	text := p.Quoted()
	if len(text) != swizzleBits || strings.Trim(text, laneMaskCharacters) != "" {
		p.FailAt(start, "expected %d characters out of %q", swizzleBits, laneMaskCharacters)
		return 0
	}
	for _, c := range text {
		masks = masks<<1 | [...]int64{0, 1 << orShift, 1, 1 | 1<<xorShift}[strings.IndexRune(laneMaskCharacters, c)]
	}
	return masks
}

func appendSwizzle(text []byte, t *amdgpu.Target, offset int64) []byte {
	and, or, xor := offset&swizzleMask, offset>>orShift&swizzleMask, offset>>xorShift&swizzleMask
	isPowerOfTwo := func(n int64) bool { return n > 0 && n&(n-1) == 0 }
	hasModes := t.Generation() >= 9
	switch size := swizzleMask - and + 1; {
	case hasModes && offset&^swizzleMask == fftMode:
		return fmt.Appendf(text, "swizzle(FFT,%d)", and)
	case hasModes && offset&^(1<<xorShift|swizzleMask<<orShift) == rotateMode:
		return fmt.Appendf(text, "swizzle(ROTATE,%d,%d)", xor&1, or)
	case offset&^lastQuadPerm == quadPermMode:
		return fmt.Appendf(text, "swizzle(QUAD_PERM,%d,%d,%d,%d)", offset&3, offset>>2&3, offset>>4&3, offset>>6&3)
	case offset < 0 || offset >= quadPermMode:
		return strconv.AppendInt(text, offset, 10)
	case and == swizzleMask && or == 0 && isPowerOfTwo(xor):
		return fmt.Appendf(text, "swizzle(SWAP,%d)", xor)
	case and == swizzleMask && or == 0 && xor > 0 && isPowerOfTwo(xor+1):
		return fmt.Appendf(text, "swizzle(REVERSE,%d)", xor+1)
	case size > 1 && isPowerOfTwo(size) && or < size && xor == 0:
		return fmt.Appendf(text, "swizzle(BROADCAST,%d,%d)", size, or)
	}
	text = append(text, `swizzle(BITMASK_PERM,"`...)
	for bit := swizzleBits - 1; bit >= 0; bit-- {
		fromZero, fromOne := (or^xor)>>bit&1, ((and|or)^xor)>>bit&1
		text = append(text, laneMaskCharacters[2*(fromZero^fromOne)+fromZero])
	}
	return append(text, `")`...)
}
