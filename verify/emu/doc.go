// Package emu runs one wave of a function, to see what it computes. [Compare] uses that to check a rewrite.
//
// It takes virtual and physical registers alike, and also code that is not legal yet: a scalar register that is copied
// from a vector register keeps each lane's own value, and so does all that is computed from it, SCC included.
// It models values, not time, so it says nothing of hazards. An opcode that it lacks is an error.
// The meanings of the instructions follow AMD's instruction set manuals; docs/interpreter.md lists the limits.
package emu
