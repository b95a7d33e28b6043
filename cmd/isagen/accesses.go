package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// LLVM keeps these facts only in names. They are read from there once, here, so that no pass has to.

// words are the parts of an opcode's name.
type words []string

func (o *opcode) words() words { return strings.Split(o.Name, "_") }

func (w words) has(some ...string) bool { return lo.Some(w, some) }

// pick returns the meaning of the first word that has one.
func pick[Meaning any](w words, meanings map[string]Meaning) (meaning Meaning) {
	word, _ := lo.Find(w, func(word string) bool { return lo.HasKey(meanings, word) })
	return meanings[word]
}

// A literal is a Go struct literal without its zero fields.
type literal []string

func (l *literal) set(field, value string) {
	if !slices.Contains([]string{"", "0", "false"}, value) && !strings.HasSuffix(value, "{}") {
		*l = append(*l, field+": "+value)
	}
}

func (l *literal) of(typeName string) string { return typeName + "{" + strings.Join(*l, ", ") + "}" }

func (o *opcode) hasTrait(names ...string) bool { return lo.Some(o.traits, names) }

func (o *opcode) isImage() bool { return strings.HasPrefix(o.Name, "IMAGE_") }

var (
	spillName     = regexp.MustCompile(`^SI_SPILL_(?:WWM_)?[SVA]+(\d+)_(?:SAVE|RESTORE)$`)
	memoryName    = regexp.MustCompile(`^(DS|LDS|T?BUFFER|FLAT|GLOBAL|SCRATCH|CLUSTER|TENSOR|IMAGE|S_(LOAD|STORE|ATOMIC|BUFFER|SCRATCH|PREFETCH))_`)
	pairedLDSName = regexp.MustCompile(`^DS_(READ|WRITE|WRXCHG)2(ST64)?_`)
)

// access returns the opcode's amdgpu.Access, as Go.
func (o *opcode) access() string {
	var l literal
	if !memoryName.MatchString(o.Name) && !spillName.MatchString(o.Name) {
		return ""
	}
	w := words(strings.Split(pairedLDSName.ReplaceAllString(o.Name, "DS_${1}_"), "_"))
	kind := accessKind(w)
	l.set("Kind", kind)
	if kind != "" && kind != "OtherAccess" {
		bytes := o.elementBytes(w)
		elements, stride := o.layoutInLDS(kind, bytes)
		l.set("Bytes", strconv.Itoa(bytes))
		l.set("Elements", strconv.Itoa(elements))
		l.set("Stride", strconv.Itoa(stride))
		l.set("Number", numberKind(w))
		l.set("Half", registerHalf(w))
		l.set("Buffer", pick(w, map[string]string{"OFFEN": "ByOffset", "IDXEN": "ByIndex", "BOTHEN": "ByIndexAndOffset", "ADDR64": "ByAddress64"}))
		l.set("Atomic", lo.Ternary(kind == "AtomicAccess", atomicOperation(w), ""))
	}
	l.set("Flags", strings.Join(o.accessFlags(w), " | "))
	return l.of("Access")
}

func accessKind(w words) string {
	switch {
	case w.has("PREFETCH", "PERMUTE", "BPERMUTE", "SWIZZLE", "NOP"):
		return ""
	case w.has("GWS", "GS", "APPEND", "CONSUME", "COUNT", "STACK", "PARAM", "DIRECT", "SAVE", "STOP") && w[0] != "SI":
		return "OtherAccess"
	case w.has("LDS"):
		return lo.Ternary(w.has("LOAD"), "LoadToLDS", "StoreFromLDS")
	case w.has("LOAD", "READ", "RESTORE", "SAMPLE", "GATHER4", "GATHER4H", "GET", "RAY"):
		return "LoadAccess"
	case w.has("STORE", "WRITE", "SAVE"):
		return "StoreAccess"
	case w.has("ATOMIC", "DS"):
		return "AtomicAccess"
	}
	return ""
}

var wordBytes = map[string]int{
	"BYTE": 1, "UBYTE": 1, "SBYTE": 1, "B8": 1, "U8": 1, "I8": 1,
	"SHORT": 2, "USHORT": 2, "SSHORT": 2, "B16": 2, "U16": 2, "I16": 2,
	"DWORD": 4, "B32": 4, "U32": 4, "I32": 4, "F32": 4,
	"DWORDX2": 8, "X2": 8, "B64": 8, "U64": 8, "I64": 8, "F64": 8,
	"DWORDX3": 12, "B96": 12, "DWORDX4": 16, "B128": 16, "DWORDX8": 32, "DWORDX16": 64,
}

func (o *opcode) elementBytes(w words) int {
	if spill := spillName.FindStringSubmatch(o.Name); spill != nil {
		return lo.Must(strconv.Atoi(spill[1])) / 8
	}
	switch bytes := pick(w, wordBytes); {
	case w.has("IMAGE", "FORMAT"):
		return 0
	case w.has("TR") && w.has("w64"): // twice the lanes share the same matrix
		return bytes / 2
	case bytes == 0 && w.has("ATOMIC", "PK"):
		return 4
	default:
		return bytes
	}
}

func (o *opcode) layoutInLDS(kind string, bytes int) (elements, stride int) {
	if paired := pairedLDSName.FindStringSubmatch(o.Name); paired != nil {
		return 2, bytes * lo.Ternary(paired[2] == "", 1, 64)
	}
	if strings.HasSuffix(kind, "LDS") && !o.words().has("ASYNC", "TENSOR") {
		// A narrow element fills a dword, and twelve bytes take the room of sixteen.
		return 1, lo.Ternary(bytes > 4, 16, 4)
	}
	return 1, 0
}

func numberKind(w words) string {
	switch {
	case w.has("PK"):
		return lo.Ternary(w.has("BF16"), "PackedBFloat16Number", "PackedFloat16Number")
	case w.has("F32", "F64", "FMIN", "FMAX", "FCMPSWAP", "FLT"):
		return "FloatNumber"
	case w.has("SBYTE", "SSHORT", "I8", "I16", "I32", "I64", "SMIN", "SMAX"):
		return "SignedNumber"
	}
	return ""
}

func registerHalf(w words) string {
	switch {
	case !w.has("D16"), w.has("t16", "XY", "XYZ", "XYZW", "gfx80"):
		return ""
	case w.has("HI"):
		return "HighHalf"
	}
	return "LowHalf"
}

var atomicOperations = map[string]string{
	"SWAP": "Swap", "WRXCHG": "Swap", "CMPSWAP": "CompareSwap", "FCMPSWAP": "CompareSwap", "CMPSTORE": "CompareSwap",
	"CMPST": "CompareStore", "ADD": "Add", "SUB": "Sub", "RSUB": "ReverseSub",
	"MIN": "Min", "SMIN": "Min", "UMIN": "Min", "FMIN": "Min", "MAX": "Max", "SMAX": "Max", "UMAX": "Max", "FMAX": "Max",
	"AND": "And", "OR": "Or", "XOR": "Xor", "MSKOR": "MaskOr", "INC": "Increment", "DEC": "Decrement",
	"CSUB": "ClampedSub", "COND": "ConditionalSub", "ARRIVE": "BarrierArrive",
}

func atomicOperation(w words) string {
	switch name := pick(w, atomicOperations); {
	case w.has("CLAMP"):
		return "AtomicClampedSub"
	case name == "", w.has("ORDERED"):
		return "OtherAtomic"
	default:
		return "Atomic" + name
	}
}

func (o *opcode) accessFlags(w words) []string {
	flags := map[string]string{
		"FORMAT": "FormattedAccess", "IMAGE": "FormattedAccess", "ADDTID": "ByLaneNumber", "BLOCK": "BlockAccess",
		"TR": "TransposedAccess", "TR4": "TransposedAccess", "TR6": "TransposedAccess", "TR8": "TransposedAccess",
		"TR16": "TransposedAccess", "TFE": "WithStatus", "SRC2": "FromSecondPlace", "ASYNC": "AsyncAccess",
		"TENSOR": "TensorAccess", "CLUSTER": "ClusterAccess", "MONITOR": "MonitoredAccess", "PREFETCH": "Prefetch",
	}
	if o.hasTrait("smem") {
		flags["SCRATCH"] = "ScalarScratch"
	}
	return lo.Compact(lo.Map(w, func(word string, _ int) string { return flags[word] }))
}
