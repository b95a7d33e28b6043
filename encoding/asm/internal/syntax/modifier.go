package syntax

import (
	"slices"
	"strconv"
	"strings"

	"github.com/siren/siren/encoding/asm/internal/expr"
)

// A modifier is a named part of an instruction, such as glc or offset:16.
type modifier struct {
	keyword   string // of the item that takes it
	word      string // as written
	value     int64
	isNegated bool // written with "no" in front, so it needs no item
}

func (p *Parser) findModifier(keyword string) int {
	for i := range p.modifiers {
		if p.modifiers[i].keyword == keyword {
			return i
		}
	}
	return -1
}

// readModifier reads the rest of a modifier, if word starts one.
func (p *Parser) readModifier(word string, m *mnemonic) bool {
	if word == "" || expr.IsDigit(word[0]) {
		return false
	}
	start := p.At - len(word)
	var read modifier
	if p.Peek() == ':' && !p.HasPrefix("::") {
		p.At++
		read = p.readNamed(strings.ToLower(word), start, m)
	} else {
		// A word such as "done" may also be a label.
		read = flag(p.folded(word))
		isSurplus := len(p.operands) >= m.maxOperands || len(p.operands) >= m.minOperands && p.Scope.Lookup(word).Unknown
		if !isFlag(read.keyword) || !isSurplus && !slices.Contains(m.keywords, read.keyword) {
			return false
		}
		if read.keyword == "cpol" && !hasCachePolicy(p.target, strings.TrimPrefix(p.folded(word), "no"), m.desc()) {
			p.complainf("%s does not take %s on %s", p.name, word, p.target.Processor())
			return true
		}
	}
	read.word = word
	switch i := p.findModifier(read.keyword); {
	case i < 0:
		p.modifiers = append(p.modifiers, read)
	case read.keyword == "cpol" && p.modifiers[i].value&read.value == 0:
		p.modifiers[i].value |= read.value
		p.modifiers[i].isNegated = p.modifiers[i].isNegated && read.isNegated
	case word == "dfmt" || word == "nfmt":
		p.modifiers[i].value += read.value - defaultFormat
	default:
		p.complainf("%s repeats or contradicts an earlier modifier", word)
	}
	return true
}

// flag returns the modifier that a word without a value would be.
func flag(word string) modifier {
	name, isNegated := strings.CutPrefix(word, "no")
	read := modifier{keyword: name, value: 1, isNegated: isNegated}
	if bit, isPolicy := cachePolicyBit(name); isPolicy {
		read.keyword, read.value = "cpol", bit
	} else if control, isControl := findDPPControl(name); isControl && control.last == 0 {
		read.keyword, read.value = "dpp_ctrl", control.code
	}
	if isNegated {
		read.value = 0
	}
	return read
}

// isFlag reports whether the modifier may be written without a value.
func isFlag(keyword string) bool {
	switch keyword {
	case "cpol", "dpp_ctrl", "clamp", "gds", "lds", "offen", "idxen", "addr64", "tfe", "lwe", "unorm", "da", "r128", "a16",
		"d16", "high", "done", "compr", "vm", "row_en", "matrix_a_reuse", "matrix_b_reuse":
		return true
	}
	return false
}

// readNamed reads the value after a keyword and its colon.
func (p *Parser) readNamed(keyword string, start int, m *mnemonic) modifier {
	read := modifier{keyword: keyword}
	switch keyword {
	case "offset", "inst_offset":
		read.keyword, read.value = "offset", p.readOffset()
	case "op_sel", "op_sel_hi", "neg_lo", "neg_hi", "neg":
		read.value, _ = p.readArray(1, numChannels)
	case "mul", "div":
		read.keyword, read.value = "omod", p.readOutputModifier(keyword)
	case "th":
		read.keyword, read.value = "cpol", p.readTemporalHint(m.desc())
	case "scope":
		read.keyword, read.value = "cpol", p.readScope()
	case "format", "dfmt", "nfmt":
		read.keyword, read.value = "format", p.readFormat(keyword)
	case "quad_perm":
		read.keyword, read.value = "dpp_ctrl", p.readLanes(quadLanes)
	case "dpp8":
		read.value = p.readLanes(dpp8Lanes)
	case "bound_ctrl":
		// Before GFX11, assemblers took bound_ctrl:0 to set the bit.
		if read.value = p.IntIn(0, 1); read.value == 0 && p.target.Generation() < 11 {
			read.value = 1
		}
	default:
		if _, isControl := findDPPControl(keyword); isControl {
			read.keyword, read.value = "dpp_ctrl", p.readDPPControl(keyword)
		} else if prefix, names := choices(keyword); names != nil {
			read.value = p.readChoice(prefix, names, keyword != "dim")
		} else if slices.Contains(words[:], keyword) {
			read.value = p.Int()
		} else {
			p.FailAt(start, "unknown modifier %.24q", keyword)
		}
	}
	return read
}

// readArray reads up to count numbers of the given width, and packs them with the first lowest.
func (p *Parser) readArray(width, count int) (packed int64, length int) {
	p.Expect('[')
	for more := true; more; more = length < count && p.Accept(',') {
		packed |= p.IntIn(0, 1<<width-1) << (width * length)
		length++
	}
	p.Expect(']')
	return packed, length
}

func appendArray(text []byte, packed int64, width, count int) []byte {
	for i := range count {
		text = append(text, "[,"[min(i, 1)])
		text = strconv.AppendInt(text, packed>>(width*i)&(1<<width-1), 10)
	}
	return append(text, ']')
}

func outputModifiers() []string { return []string{"mul:1", "mul:2", "mul:4", "div:2", "div:1"} }

func (p *Parser) readOutputModifier(keyword string) int64 {
	const numValues = 4
	written := keyword + ":" + strconv.FormatInt(p.Int(), 10)
	i := slices.Index(outputModifiers(), written)
	if i < 0 {
		p.complainf("there is no output modifier %s: use mul:2, mul:4 or div:2", written)
	}
	return int64(max(i, 0) % numValues)
}

// choices returns the names of the values of a modifier, and the prefix that they share.
func choices(keyword string) (prefix string, names []string) {
	switch keyword {
	case "dst_sel", "src0_sel", "src1_sel":
		return "", selections[:]
	case "dst_unused":
		return "UNUSED_", unusedBits[:]
	case "dim":
		return "SQ_RSRC_IMG_", dimensions[:]
	case "matrix_a_fmt", "matrix_b_fmt":
		return "MATRIX_FMT_", matrixFormats[:]
	case "matrix_a_scale", "matrix_b_scale":
		return "MATRIX_SCALE_", matrixScales[:]
	case "matrix_a_scale_fmt", "matrix_b_scale_fmt":
		return "MATRIX_SCALE_FMT_", matrixScaleFormats[:]
	}
	return "", nil
}

var (
	selections         = [...]string{"BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"}
	unusedBits         = [...]string{"PAD", "SEXT", "PRESERVE"}
	dimensions         = [...]string{"1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"}
	matrixFormats      = [...]string{"FP8", "BF8", "FP6", "BF6", "FP4"}
	matrixScales       = [...]string{"ROW0", "ROW1"}
	matrixScaleFormats = [...]string{"E8", "E5M3", "E4M3"}
)

func (p *Parser) readChoice(prefix string, names []string, takesNumber bool) int64 {
	start := p.At
	if i := slices.Index(names, strings.TrimPrefix(strings.ToUpper(p.Word()), prefix)); i >= 0 {
		return int64(i)
	}
	if p.At = start; takesNumber && (expr.IsDigit(p.Peek()) || p.isSymbolNext()) {
		return p.Int()
	}
	p.Expected("one of " + prefix + strings.Join(names, ", "+prefix))
	return 0
}

// isSymbolNext reports whether the next word is a symbol with a value, or no word comes next.
func (p *Parser) isSymbolNext() bool {
	start := p.At
	word := p.Word()
	p.At = start
	return word == "" || !p.Scope.Lookup(word).Unknown
}

func appendChoice(text []byte, prefix string, names []string, value int64) []byte {
	if value < 0 || value >= int64(len(names)) {
		return strconv.AppendInt(text, value, 10)
	}
	return append(append(text, prefix...), names[value]...)
}
