package codeobject

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/siren/siren/amdgpu"
)

// The first bytes of LLVM's bitcode, bare and in its wrapper.
const bitcodeMagic, wrapperMagic = "BC\xc0\xde", "\xde\xc0\x17\x0b"

var errNotLinked = unreadableError{errors.New("its GPU code is not compiled and linked yet, as with -fgpu-rdc or -flto: check the linked program")}

// walkHost reads the sections of an ELF file that are meant for GPU code, and searches all else but debug information.
func (w *walker) walkHost(data *io.SectionReader) error {
	file, err := openELF(data)
	if errors.Is(err, amdgpu.ErrNoCode) {
		return w.search(data, 0)
	} else if err != nil {
		return err
	}
	sections := slices.DeleteFunc(slices.Clone(file.Sections), func(s *elf.Section) bool {
		return s.Type == elf.SHT_NOBITS || !isDebugInfo(s) && !isMeantForGPU(s)
	})
	slices.SortStableFunc(sections, func(a, b *elf.Section) int { return cmp.Compare(a.Offset, b.Offset) })
	var done uint64
	for _, s := range sections {
		if s.Offset < done && s.FileSize > 0 {
			return fmt.Errorf("inconsistent ELF file: section %q overlaps another", s.Name)
		}
		if err := w.search(section(data, 0, s.Offset), int64(done)); err != nil {
			return err
		}
		if err := w.walkSection(s, section(data, s.Offset, s.FileSize)); err != nil {
			return err
		}
		done = max(done, s.Offset+s.FileSize)
	}
	if err := w.search(data, int64(done)); err != nil {
		return err
	}
	if file.Section(".gnu.offload_lto_.opts") != nil { // GCC chooses the device only when it links
		return errNotLinked
	}
	return nil
}

func isMeantForGPU(s *elf.Section) bool {
	return s.Name == ".hip_fatbin" || s.Name == ".llvm.offloading" || strings.HasPrefix(s.Name, bundleMagic) && isForGPU(s.Name)
}

func (w *walker) walkSection(s *elf.Section, data *io.SectionReader) error {
	w.depth++
	defer func() { w.depth-- }()
	if id, isEntry := strings.CutPrefix(s.Name, bundleMagic); isEntry {
		return w.walkEntry(id, data)
	}
	if isDebugInfo(s) {
		return nil
	}
	return w.walkSeries(data)
}

// checkBitcode refuses bitcode for the GPU, and host bitcode that carries GPU code. Its table of symbols tells them.
func checkBitcode(data *io.SectionReader) error {
	found, err := contains(data, "amdgcn-", "-amd-amdhsa", "-amd-amdpal", "llvm.amdgcn.", "hip_fatbin", "llvm.offloading")
	if found {
		return errNotLinked
	}
	return err
}

// checkCOFF refuses an object for Windows with a section of GPU code that is not linked yet. It ignores other files.
func checkCOFF(data *io.SectionReader) error {
	const amd64, arm64, big = "\x64\x86", "\x64\xaa", "\x00\x00\xff\xff"
	if !hasMagic(data, amd64) && !hasMagic(data, arm64) && !hasMagic(data, big) {
		return nil
	}
	found, err := contains(data, bundleMagic+"hip-amdg", bundleMagic+"hipv4-amdg", bundleMagic+"openmp-amdg")
	if found {
		return errNotLinked
	}
	return err
}
