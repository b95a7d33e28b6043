package main

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// factRow returns the opcode's amdgpu.factRow, as Go.
func (o *opcode) factRow() string {
	var l literal
	l.set("access", o.access())
	l.set("matrix", o.matrixShape())
	l.set("image", o.imageShape())
	l.set("marks", strings.Join(lo.FilterMap(marks, func(m namedTrait, _ int) (string, bool) {
		return m.trait + "Mark", m.names.MatchString(o.base.Name)
	}), " | "))
	return l.of("")
}

var marks = []namedTrait{
	{"wait", regexp.MustCompile(`^S_WAIT`)},
	{"savesEXEC", regexp.MustCompile(`^S_.*_SAVEEXEC_`)},
	{"pseudoScalar", regexp.MustCompile(`^V_S_`)},
	{"reversed", regexp.MustCompile(`^V_(PK_)?(SUBB?|LSH[LR]|ASHR)REV_`)},
	{"sixteen", regexp.MustCompile(`^V_.*16`)},
	{"mixedPrecision", regexp.MustCompile(`^V_(MAD|FMA)_MIX`)},
}

var matrixName = regexp.MustCompile(`^V_(?:MFMA|SMFMAC|WMMA|SWMMAC)_(SCALE(?:16)?_)?[A-Z0-9]+_(\d+)X(\d+)X(\d+)_?(?:\d+B_)?([A-Z]+)(\d+)(F6F4)?`)

func (o *opcode) matrixShape() string {
	parts := matrixName.FindStringSubmatch(o.Name)
	if parts == nil {
		return ""
	}
	var l literal
	l.set("Rows", parts[2])
	l.set("Columns", parts[3])
	l.set("Depth", parts[4])
	l.set("InputBits", lo.Ternary(parts[7] == "", parts[6], ""))
	l.set("IsInteger", strconv.FormatBool(parts[5][0] == 'I'))
	l.set("IsScaled", strconv.FormatBool(parts[1] != ""))
	return l.of("MatrixShape")
}

func (o *opcode) imageShape() string {
	if !o.isImage() {
		return ""
	}
	var l literal
	w := o.words()
	kind := pick(w, map[string]string{
		"LOAD": "Load", "STORE": "Store", "ATOMIC": "Atomic", "SAMPLE": "Sample", "GATHER4": "Gather", "GATHER4H": "Gather",
		"MSAA": lo.Ternary(w.has("X"), "LoadSample", "LoadSamples"), "LOD": "GetLOD", "RESINFO": "GetSize", "RAY": "RayTrace",
	})
	l.set("kind", "Image"+kind)
	l.set("extras", strconv.Itoa(len(lo.Intersect(w, words{"O", "B", "C"}))))
	l.set("hasLevel", strconv.FormatBool(w.has("L", "CL", "MIP")))
	l.set("hasGradients", strconv.FormatBool(w.has("D", "CD")))
	l.set("shortGradients", strconv.FormatBool(w.has("G16")))
	return l.of("imageShape")
}
