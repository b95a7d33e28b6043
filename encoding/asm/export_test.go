package asm

import "github.com/siren/siren/amdgpu/diag"

// AddressOf returns where an instruction or a label stands in its section.
func (f *File) AddressOf(pos diag.Pos) int { return int(f.addressOf(pos)) }
