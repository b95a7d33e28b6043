package listing

import (
	"encoding/binary"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/siren/siren/encoding/machine"
)

// A line is one line of a listing, taken apart.
type line struct {
	kind       lineKind
	number     int    // from 1
	text       string // an instruction without its address and words; a name; or the argument of a header
	address    uint64
	hasAddress bool
	size       int // of code; 0 if the line prints no words
	code       [machine.MaxSize]byte
}

type lineKind uint8

const (
	otherLine       lineKind = iota
	instructionLine          // with or without words
	symbolLine               // a label, or the start of a function
	functionLine             // certainly the start of one
	shaderLine               // RGA's "shader main"
	sectionLine
	targetLine
	waveSizeLine
	repeatLine // ACO's "(then repeated 3 times)"
	objdumpLine
	directiveLine // only an assembler's source has these
	variableLine  // only SP3 has these
	mesaLine      // only the logs of Mesa's drivers have these
)

// headers are the lines that a fixed text begins. Their argument ends at any character of a set.
var headers = [...]struct {
	kind         lineKind
	prefix, ends string
}{
	{sectionLine, "Disassembly of section ", ":"},
	{functionLine, "Dump of assembler code for function ", "\n"},
	{functionLine, "Dump of assembler code from ", " "},
	{functionLine, "Disassembly for function ", "\n"},
	{shaderLine, "shader ", " /"},
	{targetLine, "asic(", ")"},
	{targetLine, `.amdgcn_target "`, `"`},
	{waveSizeLine, "wave_size(", ")"},
	{repeatLine, "(then repeated ", " "},
	{variableLine, "var ", " ="},
	{mesaLine, "radv ", " "},
	{mesaLine, "radv: ", " "},
	{mesaLine, "shader: MESA_SHADER_", " "},
	{mesaLine, "ACO shader stage", " "},
	{mesaLine, "Shader disassembly is not supported", " "},
	{mesaLine, "*** SHADER STATS", " "},
}

var (
	mnemonicPrefixes = [...]string{"v_", "s_", "ds_", "buffer_", "global_", "flat_", "scratch_", "image_", "tbuffer_", "lds_", "exp ", "export "}
	directives       = [...]string{".text", ".section", ".globl", ".global", ".type", ".set", ".macro", ".include", ".p2align", ".if", ".rept"}
)

const byteOrderMark = "\ufeff"

func lines(listing string) iter.Seq[*line] {
	return func(yield func(*line) bool) {
		var l line
		for text := range strings.Lines(listing) {
			l = line{number: l.number + 1}
			if l.parse(strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))); !yield(&l) {
				return
			}
		}
	}
}

func (l *line) parse(text string) {
	if l.parseDebugger(text) || l.parseWords(text) {
		l.kind = instructionLine
		return
	}
	for _, h := range &headers {
		if argument, found := strings.CutPrefix(text, h.prefix); found {
			if end := strings.IndexAny(argument, h.ends); end >= 0 {
				argument = argument[:end]
			}
			l.kind, l.text = h.kind, strings.TrimSuffix(argument, ":")
			return
		}
	}
	first := text
	if end := strings.IndexAny(text, " \t"); end >= 0 {
		first = text[:end]
	}
	switch name, isSymbol := symbolName(text); {
	case strings.Contains(text, "file format elf64-amdgpu"), strings.Contains(text, "file format ELF64-amdgpu"):
		l.kind = objdumpLine
	case isSymbol:
		l.kind, l.text = symbolLine, name
	case slices.Contains(directives[:], first):
		l.kind = directiveLine
	case hasMnemonic(text):
		l.kind, l.text = instructionLine, text
	}
}

func hasMnemonic(text string) bool {
	return slices.ContainsFunc(mnemonicPrefixes[:], func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// symbolName reads "name:", "<name>:" and either after an address.
func symbolName(text string) (string, bool) {
	name, isSymbol := strings.CutSuffix(text, ":")
	if address, rest, found := strings.Cut(name, " "); found && isHex(address) {
		name = rest
	}
	if len(name) > 2 && name[0] == '<' && name[len(name)-1] == '>' {
		return name[1 : len(name)-1], isSymbol
	}
	return name, isSymbol && name != "" && !strings.ContainsAny(name, " \t;")
}

func isHex(text string) bool {
	_, ok := parseHex(text)
	return ok
}

// parseHex does without the error that strconv would allocate for most lines.
func parseHex(text string) (uint64, bool) {
	if text == "" || strings.TrimLeft(text, "0123456789abcdefABCDEF") != "" {
		return 0, false
	}
	value, err := strconv.ParseUint(text, 16, 64)
	return value, err == nil
}

// parseWords reads "s_nop 1 // 000000001200: BF800001" and ACO's "s_nop 1 ; bf800001".
func (l *line) parseWords(text string) bool {
	instruction, comment, found := strings.Cut(text, "// ")
	digits, words, _ := strings.Cut(comment, ":")
	if l.address, l.hasAddress = parseHex(digits); !l.hasAddress {
		instruction, words, found = strings.Cut(text, " ; ")
	}
	l.text = strings.TrimSpace(instruction)
	if found && l.text != "" && l.text[0] != ';' && !strings.HasPrefix(l.text, "//") {
		if isWhole := l.readCode(words, 2*machine.WordSize); l.size > 0 && (isWhole || l.hasAddress) {
			return true
		}
	}
	l.size = 0
	return false
}

// readCode reads numbers of so many digits, and reports whether there is nothing else.
func (l *line) readCode(text string, digits int) bool {
	for field := range strings.FieldsSeq(text) {
		value, ok := parseHex(field)
		if !ok || len(field) != digits || l.size+digits/2 > len(l.code) {
			return false
		}
		var word [machine.WordSize]byte
		binary.LittleEndian.PutUint32(word[:], uint32(value))
		l.size += copy(l.code[l.size:], word[:digits/2])
	}
	return true
}

// parseDebugger reads "=> 0x00007f0000001204 <+4>:	s_nop 1", which may have bytes or words before the instruction.
func (l *line) parseDebugger(text string) bool {
	text, found := strings.CutPrefix(strings.TrimLeft(text, "=> \t"), "0x")
	end := strings.IndexAny(text, " :")
	if !found || end < 0 {
		return false
	}
	address, ok := parseHex(text[:end])
	rest, found := strings.CutPrefix(text[end:], ":")
	if i := strings.LastIndex(text, ">: "); !found {
		i = max(i, strings.LastIndex(text, ">:\t"))
		rest, found = text[i+len(">:"):], i >= 0
	}
	if !ok || !found {
		return false
	}
	rest = strings.TrimSpace(rest)
	if raw, instruction, hasTab := strings.Cut(rest, "\t"); hasTab && (l.readCode(raw, 2) || l.readCode(raw, 2*machine.WordSize)) {
		rest = instruction
	}
	rest, _, _ = strings.Cut(rest, "#") // a branch's target, as an address
	l.address, l.hasAddress, l.text = address, true, strings.TrimSpace(rest)
	return l.text != ""
}
