package asm

import (
	"debug/elf"
	"math"
	"strings"

	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/asm/internal/macro"
	"github.com/siren/siren/encoding/internal/align"
)

// symbolInfo is what directives say about a symbol.
type symbolInfo struct {
	isFunction, isObject bool
	isGlobal, isWeak     bool
	isLocal              bool // by a directive, and not only for want of one
	visibility           elf.SymVis
	kernel               *kernel
	size, definition     *macro.Closure
	storage              *storage
}

// storage is room that a symbol stands for, outside the sections or in .bss.
type storage struct {
	size, alignment int64
	isLDS           bool
}

func (r *reader) info(name string) *symbolInfo {
	if r.symbols[name] == nil {
		r.symbols[name] = &symbolInfo{}
	}
	return r.symbols[name]
}

func isLocal(name string) bool { return strings.HasPrefix(name, ".L") || isNumbered(name) }

func isNumbered(name string) bool { return name != "" && expr.IsDigit(name[0]) }

func (r *reader) symbolDirective(name string) bool {
	switch name {
	case ".globl", ".global", ".weak", ".local", ".protected", ".hidden", ".internal":
		for more := true; more; more = r.Accept(',') {
			r.info(r.Name()).bind(name)
		}
	case ".type":
		info := r.info(r.Name())
		kind := strings.ToLower(r.Rest())
		info.isFunction, info.isObject = strings.Contains(kind, "func"), strings.Contains(kind, "object")
	case ".size":
		symbol := r.Name()
		r.Expect(',')
		r.info(symbol).size = r.CaptureAt(r.At, len(r.Text))
		r.uses = append(r.uses, use{Closure: r.info(symbol).size, kind: sizeUse, symbol: symbol})
	case ".comm", ".common", ".lcomm", ".amdgpu_lds":
		r.readStorage(name)
	case ".amdgpu_hsa_kernel":
		r.cannotWrite(name)
		if symbol := r.Name(); r.info(symbol).kernel == nil {
			r.openKernel(symbol)
		}
	default:
		return false
	}
	return true
}

func (info *symbolInfo) bind(directive string) {
	switch directive {
	case ".protected":
		info.visibility = elf.STV_PROTECTED
	case ".hidden":
		info.visibility = elf.STV_HIDDEN
	case ".internal":
		info.visibility = elf.STV_INTERNAL
	default:
		info.isLocal, info.isGlobal, info.isWeak = directive == ".local", directive != ".local", directive == ".weak"
	}
}

func (r *reader) readStorage(directive string) {
	defer r.deferFault()
	name := r.Name()
	r.Expect(',')
	info, room := r.info(name), &storage{size: r.IntIn(0, math.MaxInt32), alignment: 1, isLDS: directive == ".amdgpu_lds"}
	switch {
	case !r.Accept(','):
		if room.isLDS {
			room.alignment = wordSize
		}
	case room.isLDS:
		room.alignment = r.IntIn(1, math.MaxInt32)
	default:
		room.alignment = 1 << r.IntIn(0, maxAlignmentBits-1)
	}
	info.isObject, info.storage = true, room
	if info.isLocal = info.isLocal || directive == ".lcomm"; !info.isLocal || room.isLDS {
		info.isGlobal = true
		return
	}
	current, previous := r.current, r.previous
	r.switchTo(r.section(".bss", ""))
	r.current.mostAligned = max(r.current.mostAligned, int(room.alignment))
	r.skip(align.Up(uint64(r.current.address), uint64(room.alignment)) - uint64(r.current.address))
	r.DefineLabel(name)
	r.skip(uint64(room.size))
	r.current, r.previous = current, previous
}

// Assign implements [macro.Assembler].
func (r *reader) Assign(name string, value *macro.Closure) {
	r.info(name).definition = value
	r.uses = append(r.uses, use{Closure: value, kind: symbolUse, symbol: name})
}
