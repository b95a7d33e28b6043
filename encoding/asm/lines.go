package asm

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/codeobject/objfile"
)

// lines is what .file and .loc say of where the code came from.
type lines struct {
	hasSkippedLines bool
	hasCallFrames   bool
	sourceFiles     map[int64][2]string // folder and name, by number
	rows            []row
}

type row struct {
	at                 expr.Value
	file, line, column int64
	isStatement        bool
	endsPrologue       bool
}

// maxSourceFiles bounds the number of a .file, since the table has an entry for each number up to it.
const maxSourceFiles = 1 << 16

// HasCallFrames reports whether .cfi directives say how to unwind a function. An empty frame does not count.
func (f *File) HasCallFrames() bool { return f.reader.hasCallFrames }

func (r *reader) debugDirective(name string) bool {
	switch {
	case strings.HasPrefix(name, ".cfi_"):
		r.hasCallFrames = r.hasCallFrames || name != ".cfi_sections" && name != ".cfi_startproc" && name != ".cfi_endproc"
	case name != ".file" && name != ".loc":
		return name == ".loc_label"
	case r.Peek() == '"':
	case !r.readsDebug:
		r.hasSkippedLines = true
	case name == ".file":
		number, path := r.IntIn(0, maxSourceFiles), [2]string{"", string(r.readString())}
		if r.Peek() == '"' {
			path = [2]string{path[1], string(r.readString())}
		}
		r.sourceFiles = lo.CoalesceMapOrEmpty(r.sourceFiles)
		r.sourceFiles[number] = path
	default:
		r.readRow()
	}
	return true
}

func (r *reader) readRow() {
	next := row{at: r.Address(), isStatement: len(r.rows) == 0 || r.rows[len(r.rows)-1].isStatement}
	next.file, next.line = r.IntIn(0, maxSourceFiles), r.IntIn(0, math.MaxUint32)
	if expr.IsDigit(r.Peek()) {
		next.column = r.Int()
	}
	for word := r.Word(); word != ""; word = r.Word() {
		if next.endsPrologue = next.endsPrologue || word == "prologue_end"; word == "is_stmt" {
			next.isStatement = r.Int() != 0
		}
	}
	r.limit(len(r.rows))
	r.rows = append(r.rows, next)
}

// The opcodes of DWARF's line programs.
const (
	copyRow, advanceAddress, advanceLine, setFile, setColumn, negateStatement, endPrologue = 1, 2, 3, 4, 5, 6, 10
	endSequence, setAddress                                                                = "\x00\x01\x01", "\x00\x09\x02"
)

// addLineTable appends a table to .debug_line: in version 5 of DWARF if there is a file 0, and else in version 4.
func (a *assembly) addLineTable() {
	if len(a.sourceFiles) == 0 {
		return
	}
	out, found := lo.Find(a.object.Sections, func(s *objfile.Section) bool { return s.Name == ".debug_line" })
	if !found {
		out = &objfile.Section{Name: ".debug_line", Type: elf.SHT_PROGBITS, Align: 1}
		a.object.Sections = append(a.object.Sections, out)
	}
	start := len(out.Data)
	out.Data = append(append(out.Data, 0, 0, 0, 0), a.lineHeader()...)
	for _, rows := range lo.PartitionBy(a.rows, func(r row) int { return r.at.Section }) {
		a.addSequence(out, rows)
	}
	binary.LittleEndian.PutUint32(out.Data[start:], uint32(len(out.Data)-start-wordSize))
}

func (a *assembly) lineHeader() []byte {
	// Sizes of 1, rows that are statements, the range of the special opcodes, and how many operands the others have.
	body := []byte{1, 1, 1, 0xfb, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1}
	paths := lo.Times(int(slices.Max(lo.Keys(a.sourceFiles)))+1, func(i int) [2]string { return a.sourceFiles[int64(i)] })
	folders := lo.Uniq(lo.Map(paths, func(path [2]string, _ int) string { return path[0] }))
	numbers := lo.Invert(maps.Collect(slices.All(folders)))
	appendFile := func(path [2]string) {
		body = binary.AppendUvarint(append(body, cmp.Or(path[1], "?")+"\x00"...), uint64(numbers[path[0]]))
	}
	version := []byte{4, 0}
	if _, isVersion5 := a.sourceFiles[0]; isVersion5 {
		const path, folder, asString, asNumber = 1, 2, 0x08, 0x0f
		version, body = []byte{5, 0, 8, 0}, binary.AppendUvarint(append(body, 1, path, asString), uint64(len(folders)))
		body = append(append(body, strings.Join(folders, "\x00")...), 0, 2, path, asString, folder, asNumber)
		body = binary.AppendUvarint(body, uint64(len(paths)))
		lo.ForEach(paths, func(path [2]string, _ int) { appendFile(path) })
	} else {
		for _, name := range folders[1:] {
			body = append(body, name+"\x00"...)
		}
		body = append(body, 0)
		for _, path := range paths[1:] {
			appendFile(path)
			body = append(body, 0, 0) // its time and its size
		}
		body = append(body, 0)
	}
	return append(binary.LittleEndian.AppendUint32(version, uint32(len(body))), body...)
}

func (a *assembly) addSequence(out *objfile.Section, rows []row) {
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.at.N, b.at.N) })
	code := a.outputs[rows[0].at.Section-1]
	out.Data = append(out.Data, setAddress...)
	out.Relocations = append(out.Relocations, objfile.Relocation{
		Offset: uint64(len(out.Data)), Type: objfile.Abs64, Symbol: a.object.SectionSymbol(code), Addend: rows[0].at.N,
	})
	program := make([]byte, objfile.Abs64.Size())
	put := func(opcode byte, operand int64) {
		program = binary.AppendUvarint(append(program, opcode), uint64(operand))
	}
	last := row{at: rows[0].at, file: 1, line: 1, isStatement: true}
	for _, r := range rows {
		if r.file != last.file {
			put(setFile, r.file)
		}
		if r.isStatement != last.isStatement {
			program = append(program, negateStatement)
		}
		if r.endsPrologue {
			program = append(program, endPrologue)
		}
		put(setColumn, r.column)
		put(advanceAddress, r.at.N-last.at.N)
		program, last = append(appendSignedLEB(append(program, advanceLine), r.line-last.line), copyRow), r
	}
	put(advanceAddress, max(int64(len(code.Data))-last.at.N, 0))
	out.Data = append(append(out.Data, program...), endSequence...)
}
