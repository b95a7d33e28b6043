package search

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/siren/siren/encoding/codeobject"
	"github.com/siren/siren/encoding/listing"
)

// A kind is what a file's name promises. It decides only what the content leaves open.
type kind uint8

const (
	otherFile    kind = iota
	includedFile      // checked where it is used
	hostFile          // a binary or a listing, but also a linker script, a log or a list of files
	sourceFile        // for some processor
	gpuFile
)

func kindOf(path string) kind {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".co", ".hsaco", ".hipfb", ".amdgcn":
		return gpuFile
	case ".s", ".asm", ".isa", ".mir", ".dis", ".disasm":
		return sourceFile
	case ".o", ".a", ".so", ".elf", ".out", ".lst":
		return hostFile
	case ".inc", ".h", ".in":
		return includedFile
	}
	return otherFile
}

// mayHoldCode reports whether a file is to be read. Whether a binary has GPU code is for its reader to say.
func mayHoldCode(path string, kind kind, size int64) (bool, error) {
	if kind == gpuFile {
		return true, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	content := bufio.NewReader(file)
	head, err := content.Peek(content.Size())
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return false, err
	case codeobject.Sniff(head):
		return true, nil
	case kind != sourceFile && bytes.IndexByte(head, 0) >= 0:
		return codeobject.Holds(file, size), nil
	case kind == otherFile:
		return namesTarget(string(head)), nil
	case kind == includedFile, len(head) == 0:
		return false, nil
	}
	isGPU, isHost := classify(transform.NewReader(content, unicode.BOMOverride(transform.Nop)))
	return isGPU || kind == hostFile && listing.Sniff(string(head)) && !isHost || kind == sourceFile && !isHost, nil
}

// namesTarget reports whether a text opens as AMDGPU assembly does, unlike a page or a script that quotes some.
func namesTarget(head string) bool {
	for line := range strings.Lines(strings.TrimPrefix(head, "\uFEFF")) {
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, ".amdgcn_target"):
			return true
		case line != "" && !strings.ContainsAny(line[:1], ".;/"):
			return false
		}
	}
	return false
}

// classify looks for a line that only GPU code has, and for one that only host code has.
func classify(text io.Reader) (isGPU, isHost bool) {
	for lines := bufio.NewReader(text); ; {
		line, err := lines.ReadSlice('\n')
		if isGPULine(string(line)) {
			return true, false
		}
		isHost = isHost || isHostLine(string(line))
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return false, isHost
		}
	}
}

func isGPULine(line string) bool {
	// Labels come first, and in a listing addresses and bytes.
	words := lo.DropWhile(strings.Fields(strings.ToLower(line)), func(word string) bool {
		return strings.HasSuffix(word, ":") || strings.Trim(word, "0123456789abcdefx/*[]|") == "" && strings.ContainsAny(word, "0123456789abcdef")
	})
	if len(words) == 0 || len(words) > 1 && words[1] == "=" {
		return false
	}
	prefix, _, found := strings.Cut(words[0], "_")
	return found && slices.Contains([]string{
		"s", "v", "ds", "buffer", "tbuffer", "global", "flat", "scratch", "image", ".amdgcn", ".amdhsa", ".amdgpu", ".amd", ".hsa",
	}, prefix)
}

func isHostLine(line string) bool {
	words := strings.FieldsFunc(strings.ToLower(line), func(r rune) bool { return strings.ContainsRune(" \t\r\n,()[]\"", r) })
	if len(words) == 0 || strings.ContainsAny(words[0][:1], ";/#*") {
		return false
	}
	return len(words) == 1 && slices.Contains([]string{"ret", "retq", "retl", "blr", "syscall", "ret;", "end_function"}, words[0]) ||
		slices.Contains([]string{".intel_syntax", ".functype", ".address_size"}, words[0]) ||
		lo.SomeBy(words, func(word string) bool {
			return word == ".note.gnu-stack" ||
				slices.Contains([]string{"rax", "rbp", "rsp", "rip", "rdi", "eax", "ebp", "esp", "xmm0"}, strings.TrimLeft(word, "%$"))
		})
}
