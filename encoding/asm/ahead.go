package asm

import (
	"hash/maphash"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/amdgpu/op"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/asm/internal/macro"
	"github.com/siren/siren/encoding/asm/internal/syntax"
)

// chunkSize is how many bytes of a source are parsed ahead at a time. A chunk is the lines that lie within them.
const chunkSize = 16 << 10

// A lookahead has idle cores parse the chunks of a large source before the reader gets there.
// It keeps only instructions that name no symbol, since those mean the same wherever the reader finds itself.
type lookahead struct {
	code    string
	chunks  []chan []parsedAhead
	claimed atomic.Int64 // how many chunks somebody has started on
	spent   chan []parsedAhead
	helpers sync.WaitGroup

	own     *chunkParser  // the reader's, for when it would have to wait
	current int           // the chunk that the reader is in
	parsed  []parsedAhead // of that chunk
	passed  int           // how many of those lie behind the reader
}

type parsedAhead struct {
	args       []amdgpu.Operand
	start, end int32
	code       op.Code
	needs
	follows bool // whether the line above holds the instruction before it
}

// startLookahead returns nil if the code is too short to gain from one.
func startLookahead(code string, parser *syntax.Parser) *lookahead {
	const chunksPerHelper, mostHelpers = 8, 3 // more would outrun the reader
	count := len(code)/chunkSize + 1
	helpers := min(runtime.GOMAXPROCS(0)-1, count/chunksPerHelper, mostHelpers)
	if helpers == 0 {
		return nil
	}
	l := &lookahead{code: code, chunks: make([]chan []parsedAhead, count), spent: make(chan []parsedAhead, count), current: -1}
	for i := range l.chunks {
		l.chunks[i] = make(chan []parsedAhead, 1)
	}
	l.own = newChunkParser(parser)
	for range helpers {
		l.helpers.Go(func() {
			for p, more := newChunkParser(parser), true; more; {
				more = l.parseNext(p)
			}
		})
	}
	return l
}

// parseNext parses the first chunk that nobody has claimed, and reports whether there was one.
func (l *lookahead) parseNext(p *chunkParser) bool {
	index := int(l.claimed.Add(1)) - 1
	if index >= len(l.chunks) {
		return false
	}
	var room []parsedAhead
	select {
	case room = <-l.spent:
	default:
		room = make([]parsedAhead, 0, chunkSize/typicalLineLength/2)
	}
	l.chunks[index] <- p.parse(room, l.code[:min((index+1)*chunkSize, len(l.code))], index*chunkSize)
	return true
}

func (l *lookahead) stop() {
	if l != nil {
		l.claimed.Store(int64(len(l.chunks)))
		l.helpers.Wait()
	}
}

// take returns the instruction at a place, or none if the reader must parse it. If asked for more, it adds those on the
// lines that follow. Places must come in order.
func (l *lookahead) take(place macro.Place, t *amdgpu.Target, more bool) []parsedAhead {
	if l == nil || !place.InRoot() {
		return nil
	}
	for l.current < int(place.Start)/chunkSize {
		l.enterNext()
	}
	for l.passed < len(l.parsed) && l.parsed[l.passed].start < place.Start {
		l.passed++
	}
	if l.passed == len(l.parsed) || l.parsed[l.passed].start != place.Start || t.ISA() != l.own.Target().ISA() {
		return nil
	}
	first := l.passed
	for l.passed++; more && l.passed < len(l.parsed) && l.parsed[l.passed].follows; {
		l.passed++
	}
	return l.parsed[first:l.passed]
}

// enterNext leaves a chunk that nobody has claimed to the reader. While one is not ready, the reader helps.
func (l *lookahead) enterNext() {
	if l.parsed != nil {
		l.spent <- l.parsed[:0]
	}
	l.current, l.parsed, l.passed = l.current+1, nil, 0
	if l.claimed.CompareAndSwap(int64(l.current), int64(l.current+1)) {
		return
	}
	for more := true; more && len(l.chunks[l.current]) == 0; {
		more = l.parseNext(l.own)
	}
	l.parsed = <-l.chunks[l.current]
}

type chunkParser struct {
	*syntax.Parser
	scanner expr.Scanner
	arena   amdgpu.Function
	isAsked bool // whether the line depends on what the source defines

	// recent spares parsing a line again. A third of a compiler's lines are repeats.
	recent [1 << 11]struct {
		text string
		parsedAhead
	}
	seed maphash.Seed
}

func newChunkParser(like *syntax.Parser) *chunkParser {
	p := &chunkParser{Parser: like.Fork(), seed: maphash.MakeSeed()}
	p.scanner.Scope = p
	return p
}

// parse appends the instructions of the whole lines after an offset.
func (p *chunkParser) parse(found []parsedAhead, code string, offset int) []parsedAhead {
	text := code[offset:]
	first, end := strings.IndexByte(text, '\n')+1, strings.LastIndexByte(text, '\n')+1
	offset += first
	follows := false
	for line := range strings.Lines(text[first:end]) {
		var in *parsedAhead
		p.scanner.Reset(line)
		if c := p.scanner.Peek(); c >= 'a' && c <= 'z' {
			start, statement := offset+p.scanner.At, expr.TrimEnd(line[p.scanner.At:])
			if in = p.instruction(statement); in != nil {
				in.start, in.end, in.follows = int32(start), int32(start+len(statement)), follows
				found = append(found, *in)
			}
		}
		offset, follows = offset+len(line), in != nil
	}
	return found
}

// instruction returns nil if a statement is no instruction, or if the reader must parse it.
func (p *chunkParser) instruction(statement string) *parsedAhead {
	recent := &p.recent[maphash.String(p.seed, statement)%uint64(len(p.recent))]
	if recent.text == statement {
		recent.args = p.arena.NewInst(recent.code, recent.args...).Args
		return &recent.parsedAhead
	}
	p.scanner.Reset(statement)
	p.isAsked = false
	parsed := p.Parse(p.scanner.Word(), &p.scanner)
	if parsed == nil || p.isAsked || len(parsed.Deferred)+len(parsed.Complaints) > 0 {
		return nil
	}
	in := p.arena.NewInst(parsed.Op, parsed.Args...)
	recent.text, recent.args, recent.code, recent.needs = statement, in.Args, in.Op, needsOf(p.Target(), &in)
	return &recent.parsedAhead
}

// Lookup implements [expr.Scope].
func (p *chunkParser) Lookup(string) expr.Value {
	p.isAsked = true
	return expr.Value{}
}

// Call implements [expr.Functions].
func (p *chunkParser) Call(string, []int64) (int64, bool) {
	p.isAsked = true
	return 0, true
}
