package asm

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/asm/internal/expr"
	"github.com/siren/siren/encoding/asm/internal/macro"
	"github.com/siren/siren/encoding/asm/internal/syntax"
)

// chunkSize is how many bytes of a source are parsed ahead at a time.
const chunkSize = 16 << 10

// A lookahead has idle cores parse a large source from its end, until they meet the reader.
// It keeps only instructions that name no symbol, since those mean the same wherever the reader finds itself.
type lookahead struct {
	target  *amdgpu.Target
	code    string
	chunks  []chunk
	helpers sync.WaitGroup

	current int           // the chunk that the reader is in
	ready   []parsedAhead // what is left of it
}

// A chunk is the lines that start in one stretch of chunkSize bytes.
type chunk struct {
	isClaimed atomic.Bool
	parsed    chan []parsedAhead
}

type parsedAhead struct {
	amdgpu.Inst
	start, size int32
}

// startLookahead returns nil if the code is too short to gain from one.
func startLookahead(code string, t *amdgpu.Target) *lookahead {
	const chunksPerHelper = 8
	count := len(code)/chunkSize + 1
	helpers := min(runtime.GOMAXPROCS(0)-1, count/chunksPerHelper)
	if helpers == 0 {
		return nil
	}
	l := &lookahead{target: t, code: code, chunks: make([]chunk, count), current: -1}
	for i := range l.chunks {
		l.chunks[i].parsed = make(chan []parsedAhead, 1)
	}
	for range helpers {
		l.helpers.Go(func() {
			parser, arena := syntax.NewParser(t), new(amdgpu.Function)
			for i := count - 1; i >= 0; i-- {
				if !l.chunks[i].isClaimed.Swap(true) {
					l.chunks[i].parsed <- l.parse(i, parser, arena)
				}
			}
		})
	}
	return l
}

func (l *lookahead) stop() {
	if l != nil {
		for i := range l.chunks {
			l.chunks[i].isClaimed.Store(true)
		}
		l.helpers.Wait()
	}
}

// take returns the instruction at a place, or nil if the reader must parse it. Places must come in order.
func (l *lookahead) take(place macro.Place, t *amdgpu.Target) *parsedAhead {
	if l == nil || !place.InRoot() {
		return nil
	}
	for l.current < int(place.Start)/chunkSize {
		l.current, l.ready = l.current+1, nil
		if c := &l.chunks[l.current]; c.isClaimed.Swap(true) {
			l.ready = <-c.parsed
		}
	}
	for len(l.ready) > 0 && l.ready[0].start < place.Start {
		l.ready = l.ready[1:]
	}
	if len(l.ready) == 0 || l.ready[0].start != place.Start || t.ISA() != l.target.ISA() {
		return nil
	}
	return &l.ready[0]
}

func (l *lookahead) parse(index int, parser *syntax.Parser, arena *amdgpu.Function) []parsedAhead {
	// Lines that cross the chunk's ends are left to the reader.
	text := l.code[index*chunkSize : min((index+1)*chunkSize, len(l.code))]
	first, end := strings.IndexByte(text, '\n')+1, strings.LastIndexByte(text, '\n')+1
	found := make([]parsedAhead, 0, strings.Count(text, "\n"))
	var scope watchedScope
	s := expr.Scanner{Scope: &scope}
	offset := index*chunkSize + first
	for line := range strings.Lines(text[first:end]) {
		s.Reset(line[:len(line)-1])
		if c := s.Peek(); c >= 'a' && c <= 'z' {
			start := offset + s.At
			scope.isAsked = false
			if p := parser.Parse(s.Word(), &s); p != nil && !scope.isAsked && len(p.Deferred)+len(p.Complaints) == 0 {
				in := arena.NewInst(p.Op, p.Args...)
				found = append(found, parsedAhead{in, int32(start), int32(l.target.Size(&in))})
			}
		}
		offset += len(line)
	}
	return found
}

// A watchedScope notes that an instruction depends on what the source defines.
type watchedScope struct{ isAsked bool }

func (w *watchedScope) Lookup(string) expr.Value {
	w.isAsked = true
	return expr.Value{}
}

func (w *watchedScope) Call(string, []int64) (int64, bool) {
	w.isAsked = true
	return 0, true
}
