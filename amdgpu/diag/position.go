// Package diag holds what siren's passes report: rules, findings and their positions. It knows nothing of the IR.
package diag

import (
	"fmt"
	"strconv"
)

// A Pos is a place in an input, which the input's [Locator] resolves. The zero value is no place.
type Pos uint32

// A Locator resolves the positions of one input.
type Locator interface {
	Locate(Pos) Location
}

// A Location is a place in a text file or in a binary. One in a listing has both a line and an address.
type Location struct {
	File         string
	Line, Column int // from 1, in bytes; 0 if unknown
	Address      uint64
	HasAddress   bool
	DebugFile    string     // where a binary has debug information, the file that Line is in
	Text         string     // the source line, or the disassembled instruction
	TextAbove    string     // the lines before, where a comment about this one may stand
	Expansions   []Location // the macro calls and includes that led here, innermost first
}

// InBinary reports whether File is a binary, in which the address is the place.
func (l Location) InBinary() bool { return l.HasAddress && (l.Line == 0 || l.DebugFile != "") }

// String returns the location as file:line:column, or as file:0xaddress.
func (l Location) String() string {
	switch {
	case l.InBinary():
		return fmt.Sprintf("%s:%#x", l.File, l.Address)
	case l.Line == 0:
		return l.File
	case l.Column == 0:
		return l.File + ":" + strconv.Itoa(l.Line)
	}
	return fmt.Sprintf("%s:%d:%d", l.File, l.Line, l.Column)
}

// An Error says where and why an input could not be read or written.
type Error struct {
	Location Location
	Cause    string
	Err      error // the error behind Cause, where a caller may want to test for it
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string { return e.Location.String() + ": " + e.Cause }
