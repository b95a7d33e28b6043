// Package listing reads disassembly that other tools have printed: llvm-objdump, the Radeon GPU Analyzer (RGA),
// Mesa's ACO and rocgdb. Where a listing has the words of its instructions, they count and the text is a comment.
package listing

import (
	"cmp"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"sync"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/diag"
)

// Options say how to read a listing.
type Options struct {
	Name   string // for locations and errors
	Target amdgpu.TargetChoice
}

// A style is the way in which a text gives its instructions.
type style uint8

const (
	noListing style = iota
	withWords
	withoutWords
	sp3
	bareLog // of Mesa's, without disassembly
)

// sniffLength leaves room for the IR that ACO prints before a large shader.
const sniffLength = 1 << 20

// Sniff reports whether a text is a listing and not an assembler's source. It is also true for SP3, AMD's other assembly
// language, and for a log of Mesa's without disassembly, so that [Read] can say what to do about them.
func Sniff[Text string | []byte](text Text) bool {
	return styleOf(lines(string(text[:min(len(text), sniffLength)]))) != noListing
}

func styleOf(lines iter.Seq[*line]) style {
	const enough = 32 // instructions, from the first that has words
	var hasHeader, isShader, isLog bool
	var before, worded, plain int
	for l := range lines {
		switch {
		case l.kind == objdumpLine:
			hasHeader = true
		case l.kind == shaderLine:
			isShader = true
		case l.kind == mesaLine:
			isLog = true
		case l.kind == directiveLine && !hasHeader && !isShader:
			return noListing // perhaps one that was made from a listing, and whose comments are stale
		case l.kind == variableLine:
			return sp3
		case l.kind != instructionLine:
		case l.size > 0:
			worded++
		case l.hasAddress:
			return withoutWords
		case worded > 0:
			plain++
		default:
			before++ // ACO prints its IR first
		}
		if worded+plain >= enough {
			break
		}
	}
	switch {
	case hasHeader, worded > 2*plain && (worded > 2 || before == 0):
		return withWords
	case isShader:
		return withoutWords
	case isLog:
		return bareLog
	}
	return noListing
}

// Read reads a listing. Few state their target, so Options usually must. An error is a [*diag.Error].
func Read[Text string | []byte](text Text, opts Options) (*amdgpu.Module, error) {
	r := &reader{Options: opts, text: string(text), sites: make([]site, 1)}
	r.starts = sync.OnceValue(r.lineStarts)
	style := styleOf(lines(r.text))
	if style == sp3 {
		return nil, r.errorAt(0, "this is SP3, which is another assembly language: assemble it, and check the binary")
	}
	if style == bareLog {
		return nil, r.errorAt(0, "this is a log of Mesa's that holds no machine code: set RADV_DEBUG=shaders, and use a Mesa that has a disassembler")
	}
	if style == noListing {
		return nil, r.errorAt(0, "this is no listing of llvm-objdump, RGA, ACO or rocgdb")
	}
	read := r.readWords
	if style == withoutWords {
		read = r.readText
	}
	m, err := read()
	if err == nil && len(m.Functions) == 0 {
		return nil, r.errorAt(0, "the listing has no instructions")
	}
	return m, err
}

type reader struct {
	Options
	text   string
	stated amdgpu.TargetChoice
	family string       // a processor of the family that RGA names, for want of a better
	sites  []site       // by Pos
	starts func() []int // of the lines
}

// A site is where an instruction is printed.
type site struct {
	address    uint64
	line       int32
	hasAddress bool
	isUnread   bool
}

func (r *reader) errorAt(line int, format string, args ...any) error {
	return &diag.Error{Location: diag.Location{File: r.Name, Line: line}, Cause: fmt.Sprintf(format, args...)}
}

// Locate returns the line of an instruction, and its address if the listing has it.
func (r *reader) Locate(pos diag.Pos) diag.Location {
	if pos == 0 || int(pos) >= len(r.sites) {
		return diag.Location{File: r.Name}
	}
	s := r.sites[pos]
	return diag.Location{
		File: r.Name, Line: int(s.line), Address: s.address, HasAddress: s.hasAddress,
		Text: r.lineText(s.line), TextAbove: r.lineText(s.line - 1),
	}
}

func (r *reader) lineText(line int32) string {
	starts := r.starts()
	return strings.TrimRight(strings.TrimPrefix(r.text[starts[max(line-1, 0)]:starts[line]], byteOrderMark), "\r\n")
}

func (r *reader) lineStarts() []int {
	starts := []int{0}
	for line := range strings.Lines(r.text) {
		starts = append(starts, starts[len(starts)-1]+len(line))
	}
	return starts
}

// noteTarget takes in a header line that says something about the target.
func (r *reader) noteTarget(l *line) {
	switch l.kind {
	case waveSizeLine:
		r.stated.WaveSize, _ = strconv.Atoi(l.text)
	case targetLine:
		if _, err := amdgpu.ParseTarget(l.text); err == nil {
			r.stated.ID = l.text
		}
		r.family = map[string]string{
			"SI": "gfx600", "CI": "gfx700", "VI": "gfx803", "GFX9": "gfx900", "GFX10": "gfx1010", "GFX10_1": "gfx1010",
			"GFX10_3": "gfx1030", "GFX11": "gfx1100", "GFX11_5": "gfx1150", "GFX12": "gfx1200",
		}[strings.ToUpper(l.text)]
	}
}

func (r *reader) target() (*amdgpu.Target, error) {
	choice := r.Target
	if r.stated.ID == "" {
		choice.ID = cmp.Or(choice.ID, r.family)
	}
	t, err := choice.Resolve(r.stated)
	if err != nil {
		return nil, &diag.Error{Location: r.Locate(0), Cause: err.Error(), Err: err}
	}
	return t, nil
}
