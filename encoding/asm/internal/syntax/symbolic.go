package syntax

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/asm/internal/expr"
)

// This file holds the operands that are numbers with names.

// readSymbolic reads an operand in a style of its own. Most may also be plain numbers.
func (p *Parser) readSymbolic(s style) int64 {
	switch {
	case s == exportTargetStyle:
		return p.readExportTarget()
	case s == attributeStyle:
		return p.readAttribute()
	case s == parameterStyle:
		return p.readChoice("", []string{"P10", "P20", "P0"}, false)
	case s == waitcntStyle, s == depctrStyle, s == delayStyle:
		return p.readFields(s)
	case s == hardwareRegisterStyle && p.Accept('{'):
		return p.readHardwareRegisterFields()
	case s == hardwareRegisterStyle && p.Call("hwreg"):
		return p.readHardwareRegister()
	case s == messageStyle && p.Call("sendmsg"):
		return p.readMessage()
	case s == indexModeStyle && p.Call("gpr_idx"):
		return p.readIndexMode()
	}
	return p.Int()
}

// readNameOrNumber reads a name that find knows, or else an expression.
func (p *Parser) readNameOrNumber(prefix string, high int64, find func(name string) (int64, bool)) int64 {
	start := p.At
	word := p.Word()
	if value, ok := find(strings.ToUpper(word)); ok {
		return value
	}
	if strings.HasPrefix(word, prefix) && p.Scope.Lookup(word).Unknown {
		p.misfitf("%s has no %s", p.target.Processor(), word)
		return 0
	}
	p.At = start
	return p.IntIn(0, high)
}

const (
	registerIDMask, bitIndexMask = 0x3f, 0x1f
	bitOffsetShift, sizeShift    = 6, 11
	wholeRegister                = 32
)

func (p *Parser) readRegisterID() int64 {
	// GFX12 put WAVE_ into most names, and HW_ID became HW_ID1 on GFX10.
	plain := func(name string) string { return strings.Replace(name, "_WAVE_", "_", 1) }
	return p.readNameOrNumber("HW_REG_", registerIDMask, func(wanted string) (int64, bool) {
		wanted = strings.Replace(plain(wanted), "FLAT_SCR_", "SCRATCH_BASE_", 1)
		return findValue(hardwareRegisters[:], p.target, func(name string) bool {
			name = strings.Replace(plain(name), "FLAT_SCR_", "SCRATCH_BASE_", 1)
			return name == wanted || name == "HW_REG_HW_ID1" && wanted == "HW_REG_HW_ID"
		})
	})
}

func (p *Parser) readHardwareRegister() int64 {
	id, offset, size := p.readRegisterID(), int64(0), int64(wholeRegister)
	if p.Accept(',') {
		offset = p.IntIn(0, bitIndexMask)
		p.Expect(',')
		size = p.IntIn(1, wholeRegister)
	}
	p.Expect(')')
	return id | offset<<bitOffsetShift | (size-1)<<sizeShift
}

// readHardwareRegisterFields reads the spelling {id: 1, offset: 0, size: 32}.
func (p *Parser) readHardwareRegisterFields() int64 {
	id, offset, size := int64(0), int64(0), int64(wholeRegister)
	var seen int64
	for more := p.Peek() != '}'; more; more = p.Accept(',') {
		field := p.readChoice("", []string{"ID", "OFFSET", "SIZE"}, false)
		p.noteField(&seen, field)
		switch p.Expect(':'); field {
		case 0:
			id = p.readRegisterID()
		case 1:
			offset = p.IntIn(0, bitIndexMask)
		default:
			size = p.IntIn(1, wholeRegister)
		}
	}
	p.Expect('}')
	return id | offset<<bitOffsetShift | (size-1)<<sizeShift
}

// noteField adds a field of an operand to those that have been read, and complains if it is there already.
func (p *Parser) noteField(seen *int64, field int64) {
	if *seen>>field&1 != 0 {
		p.misfitf("an operand of %s states one of its fields twice", p.name)
	}
	*seen |= 1 << field
}

// readEvents reads the operand of s_wait_event as LLVM 23 spells it: { export_ready: 1 }.
func (p *Parser) readEvents() (events int64) {
	name, shift := "EXPORT_READY", 1
	if p.target.Generation() < 12 {
		name, shift = "DONT_WAIT_EXPORT_READY", 0
	}
	p.Expect('{')
	if p.Peek() != '}' {
		p.readChoice("", []string{name}, false)
		p.Expect(':')
		events = p.IntIn(0, 1) << shift
	}
	p.Expect('}')
	return events
}

func appendHardwareRegister(text []byte, t *amdgpu.Target, value int64) []byte {
	id, offset, size := value&registerIDMask, value>>bitOffsetShift&bitIndexMask, value>>sizeShift&bitIndexMask+1
	name, ok := nameOf(hardwareRegisters[:], t, id)
	if !ok {
		name = strconv.FormatInt(id, 10)
	}
	if offset == 0 && size == wholeRegister {
		return fmt.Appendf(text, "hwreg(%s)", name)
	}
	return fmt.Appendf(text, "hwreg(%s, %d, %d)", name, offset, size)
}

const (
	operationShift, operationMask = 4, 7
	streamShift, streamMask       = 8, 3
)

// messageMask returns the bits of a message's number. From GFX11 on they leave no room for an operation.
func messageMask(t *amdgpu.Target) int64 {
	if t.Generation() >= 11 {
		return 0xff
	}
	return 0xf
}

func messageWords(text string) []string {
	return strings.FieldsFunc(strings.TrimPrefix(text, "sendmsg"), func(c rune) bool { return !expr.IsNameByte(byte(c)) })
}

func (p *Parser) readMessage() int64 {
	var named []string
	part := func(prefix string, shift int, mask int64) int64 {
		return p.readNameOrNumber(prefix, mask, func(wanted string) (int64, bool) {
			value, ok := findValue(messages[:], p.target, func(text string) bool { return slices.Contains(messageWords(text), wanted) })
			if ok = ok && strings.Contains(wanted, prefix); ok {
				named = append(named, wanted)
			}
			return value >> shift & mask, ok
		}) << shift
	}
	value, parts := part("MSG_", 0, messageMask(p.target)), 1
	isNamed := len(named) > 0
	if p.Accept(',') {
		value, parts = value|part("_OP_", operationShift, operationMask), 2
	}
	if p.Accept(',') {
		value, parts = value|p.IntIn(0, streamMask)<<streamShift, 3
	}
	p.Expect(')')
	// A message that goes by its number may be anything. One that has a name may leave out only its stream.
	text, _ := nameOf(messages[:], p.target, value)
	if known := messageWords(text); isNamed && (!lo.Every(known, named) || parts > len(known) || parts < min(len(known), 2)) {
		p.misfitf("the operation or the stream does not suit %s", named[0])
	}
	return value
}

func appendMessage(text []byte, t *amdgpu.Target, value int64) []byte {
	if name, ok := nameOf(messages[:], t, value); ok {
		return append(text, name...)
	}
	id, operation, stream := value&messageMask(t), int64(0), int64(0)
	if t.Generation() < 11 {
		operation, stream = value>>operationShift&operationMask, value>>streamShift&streamMask
	}
	if value != id|operation<<operationShift|stream<<streamShift {
		return strconv.AppendInt(text, value, 10)
	}
	return fmt.Appendf(text, "sendmsg(%d, %d, %d)", id, operation, stream)
}

var indexModes = [...]string{"SRC0", "SRC1", "SRC2", "DST"}

func (p *Parser) readIndexMode() (mode int64) {
	for more := p.Peek() != ')'; more; more = p.Accept(',') {
		p.noteField(&mode, p.readChoice("", indexModes[:], false))
	}
	p.Expect(')')
	return mode
}

func appendIndexMode(text []byte, mode int64) []byte {
	if mode>>len(indexModes) != 0 {
		return appendHex(text, uint64(mode))
	}
	var names []string
	for i, name := range indexModes {
		if mode>>i&1 != 0 {
			names = append(names, name)
		}
	}
	return fmt.Appendf(text, "gpr_idx(%s)", strings.Join(names, ","))
}

// An export target has a number after its name if there are several of its kind.
var exportTargets = [...]struct {
	name         string
	first, count int64
}{
	{"mrtz", 8, 1}, {"null", 9, 1}, {"prim", 20, 1},
	{"mrt", 0, 8}, {"pos", 12, 5}, {"dual_src_blend", 21, 2}, {"param", 32, 32},
	{"invalid_target_", 0, 64},
}

func (p *Parser) readExportTarget() int64 {
	start := p.At
	word := strings.ToLower(p.Word())
	for _, kind := range &exportTargets {
		digits, ok := strings.CutPrefix(word, kind.name)
		n, isNumbered := expr.SmallNumber(digits)
		if ok && (kind.count == 1 && digits == "" || kind.count > 1 && isNumbered && int64(n) < kind.count) {
			return kind.first + int64(n)
		}
	}
	p.At = start
	p.Expected("an export target")
	return 0
}

func appendExportTarget(text []byte, value int64) []byte {
	for _, kind := range &exportTargets {
		switch n := value - kind.first; {
		case n < 0 || n >= kind.count:
		case kind.count == 1:
			return append(text, kind.name...)
		default:
			return fmt.Appendf(text, "%s%d", kind.name, n)
		}
	}
	return strconv.AppendInt(text, value, 10)
}

const channelNames, numChannels = "xyzw", 4

// readAttribute returns an attribute and its channel as one number.
func (p *Parser) readAttribute() int64 {
	start := p.At
	name, channel, _ := strings.Cut(strings.ToLower(p.Word()), ".")
	n, ok := expr.SmallNumber(strings.TrimPrefix(name, "attr"))
	if !ok || len(channel) != 1 || !strings.Contains(channelNames, channel) {
		p.At = start
		p.Expected("an attribute such as attr0.x")
		return 0
	}
	return int64(n*numChannels + strings.Index(channelNames, channel))
}

// Before GFX10 a buffer format is a data format and a number format. A part that is left out has its default.
const (
	defaultFormat                    = 1
	dataFormatMask, numberFormatMask = 0xf, 7
	numberFormatShift                = 4
)

func (p *Parser) readFormat(keyword string) int64 {
	switch {
	case keyword == "dfmt":
		return p.IntIn(0, dataFormatMask)
	case keyword == "nfmt":
		return p.IntIn(0, numberFormatMask)<<numberFormatShift | defaultFormat
	case !p.Accept('['):
		return p.Int()
	}
	data, number, unified := "8", "UNORM", ""
	var seen int64
	for more := true; more; more = p.Accept(',') {
		word := strings.ToUpper(p.Word())
		if name, ok := strings.CutPrefix(word, "BUF_DATA_FORMAT_"); ok {
			data = name
			p.noteField(&seen, 0)
		} else if name, ok := strings.CutPrefix(word, "BUF_NUM_FORMAT_"); ok {
			number = name
			p.noteField(&seen, 1)
		} else if unified = word; word == "" {
			p.Expected("the name of a format")
		}
	}
	p.Expect(']')
	wanted := formatName(p.target, data, number)
	if unified != "" {
		wanted = unified
	}
	value, ok := findValue(bufferFormats[:], p.target, func(name string) bool { return name == wanted })
	if !ok && wanted != "" && wanted != "BUF_FMT_8_UNORM" {
		p.complainf("%s has no buffer format %s", p.target.Processor(), wanted)
	}
	if !ok {
		return defaultFormat
	}
	return value
}

// formatName returns how the target prints a pair of formats.
func formatName(t *amdgpu.Target, data, number string) string {
	if t.Generation() >= 10 {
		return "BUF_FMT_" + data + "_" + number
	}
	parts := []string{"BUF_DATA_FORMAT_" + data, "BUF_NUM_FORMAT_" + number}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool {
		return part == "BUF_DATA_FORMAT_8" || part == "BUF_NUM_FORMAT_UNORM"
	}), ",")
}

func appendFormat(text []byte, t *amdgpu.Target, value int64) []byte {
	if name, ok := nameOf(bufferFormats[:], t, value); ok {
		return fmt.Appendf(text, "[%s]", name)
	}
	return strconv.AppendInt(text, value, 10)
}
