package codeobject

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/samber/lo"

	"github.com/siren/siren/amdgpu"
	"github.com/siren/siren/encoding/codeobject/objfile"
)

// abiVersion4 is the EI_ABIVERSION of code objects of version 4.
const abiVersion4 = 2

// The parts of e_flags. Version 3 has a bit for each setting, and later versions have two.
const (
	machineMask     = 0xff
	firstGCNMachine = 0x20
	gfx940, gfx941  = 0x40, 0x4b
	xnackBitV2      = 0x1
	xnackBitV3      = 0x100
	xnackShift      = 8
	sramECCShift    = 10
	settingMask     = 0x3
	settingOff      = 2
	settingOn       = 3
)

// flagsOf reads e_flags, which package elf does not keep.
func flagsOf(data io.ReaderAt) (uint32, error) {
	var header elf.Header64
	err := binary.Read(io.NewSectionReader(data, 0, int64(binary.Size(header))), binary.LittleEndian, &header)
	return header.Flags, err
}

// statedTarget returns the ID of an object's target, or "" if it states none.
func statedTarget(file *elf.File, data io.ReaderAt) (string, error) {
	flags, err := flagsOf(data)
	if err != nil {
		return "", err
	}
	if flags&machineMask < firstGCNMachine {
		return targetInNotes(file, flags&xnackBitV2 != 0), nil
	}
	id, err := processorOf(uint8(flags & machineMask))
	if file.OSABI != objfile.HSA || file.ABIVersion < abiVersion4 {
		// The bit is set for code that allows XNACK, whether or not it needs it.
		if flags&xnackBitV3 == 0 {
			id += ":xnack-"
		}
		return id, err
	}
	return id + setting("sramecc", flags>>sramECCShift) + setting("xnack", flags>>xnackShift), err
}

func setting(name string, bits uint32) string {
	switch bits & settingMask {
	case settingOff:
		return ":" + name + "-"
	case settingOn:
		return ":" + name + "+"
	}
	return ""
}

func processorOf(machine uint8) (string, error) {
	if machine == gfx940 || machine == gfx941 {
		return "gfx942", nil
	}
	for _, name := range amdgpu.Processors() {
		if t, err := amdgpu.ParseTarget(name); err == nil && t.ELFMachine() == machine {
			return name, nil
		}
	}
	return "", unreadableError{fmt.Errorf("unknown processor %#x in e_flags", machine)}
}

// genericOf returns the generic target whose code a processor also runs, or "".
func genericOf(t *amdgpu.Target) string {
	const gfx908, gfx90a = 8, 10
	switch v := t.Version(); {
	case v.Major < 9, v.Major == 9 && v.Minor == 0 && (v.Stepping == gfx908 || v.Stepping == gfx90a):
		return ""
	case v.Major == 9 && v.Minor >= 4:
		return "gfx9-4-generic"
	case v.Minor == 0, v.Major == 11 && v.Minor == 5, v.Major == 13:
		return fmt.Sprintf("gfx%d-generic", v.Major)
	default:
		return fmt.Sprintf("gfx%d-%d-generic", v.Major, v.Minor)
	}
}

// forGeneric returns the choice of a generic target in place of a processor that runs it, if that is what is stated.
func forGeneric(choice amdgpu.TargetChoice, stated string) amdgpu.TargetChoice {
	if choice.ID == "" || !strings.Contains(stated, "generic") {
		return choice
	}
	chosen, err := amdgpu.ParseTarget(choice.ID)
	if err != nil {
		return choice
	}
	generic, err := amdgpu.ParseTarget(stated)
	if err != nil || genericOf(chosen) != generic.Processor() {
		return choice
	}
	choice.ID = generic.Processor()
	for _, setting := range strings.Split(chosen.String(), ":")[1:] {
		// A generic target need not have every setting of its members.
		if _, err := amdgpu.ParseTarget(choice.ID + ":" + setting); err == nil {
			choice.ID += ":" + setting
		}
	}
	return choice
}

// targetInNotes reads the note in which early objects of version 2 give their processor's number.
func targetInNotes(file *elf.File, allowsXNACK bool) string {
	var isa struct {
		VendorLength, ArchitectureLength uint16
		Major, Minor, Stepping           uint32
	}
	if _, err := binary.Decode(lo.FirstOrEmpty(findNotes(file, "AMD", isaNote)), binary.LittleEndian, &isa); err != nil {
		return ""
	}
	switch version := [...]uint32{isa.Major, isa.Minor, isa.Stepping}; {
	case version == [...]uint32{8, 0, 0}:
		isa.Stepping = 2
	case version == [...]uint32{8, 0, 4}:
		isa.Stepping = 3
	case isa.Major == 9 && isa.Minor == 0 && isa.Stepping < 8 && isa.Stepping%2 == 1:
		isa.Stepping, allowsXNACK = isa.Stepping-1, true // an odd stepping stood for XNACK
	}
	id := fmt.Sprintf("gfx%d%d%x", isa.Major, isa.Minor, isa.Stepping)
	if !allowsXNACK {
		id += ":xnack-"
	}
	return id
}
