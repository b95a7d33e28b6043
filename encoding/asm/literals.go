package asm

import (
	"encoding/base64"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// readString reads a string in quotes, with the escapes of C.
func (r *reader) readString() []byte {
	var bytes []byte
	for rest := r.Quoted(); rest != ""; {
		plain, escaped, _ := strings.Cut(rest, `\`)
		if bytes, rest = append(bytes, plain...), escaped; rest != "" {
			value, length := unescape(rest)
			bytes, rest = append(bytes, value), rest[length:]
		}
	}
	return bytes
}

// unescape returns the byte that the text after a backslash stands for, and how much of that text does.
func unescape(text string) (value byte, length int) {
	digits := func(from int, set string) string {
		return text[from : len(text)-len(strings.TrimLeft(text[from:], set))]
	}
	if octal := digits(0, "01234567"); octal != "" {
		length = min(len(octal), len("377"))
		n, _ := strconv.ParseUint(octal[:length], 8, 16)
		return byte(n), length
	}
	if hex := digits(1, "0123456789abcdefABCDEF"); text[0]|0x20 == 'x' && hex != "" {
		n, _ := strconv.ParseUint(hex[max(len(hex)-2, 0):], 16, 8)
		return byte(n), 1 + len(hex)
	}
	if i := strings.IndexByte("bfnrt", text[0]); i >= 0 {
		return "\b\f\n\r\t"[i], 1
	}
	return text[0], 1
}

// item reads up to the next comma.
func (r *reader) item() string {
	text, _, _ := strings.Cut(r.Text[r.At:], ",")
	r.At += len(text)
	return strings.TrimSpace(text)
}

func (r *reader) readFloat() float64 {
	start := r.At
	value, err := strconv.ParseFloat(r.item(), 64)
	if err != nil && !math.IsInf(value, 0) {
		r.At = start
		r.Expected("a floating-point number")
	}
	return value
}

func (r *reader) readOcta() []byte {
	const size, maxDigits = 16, 130
	start, text := r.At, r.item()
	n, ok := new(big.Int).SetString(text[:min(len(text), maxDigits+1)], 0)
	if !ok || len(text) > maxDigits || n.Sign() < 0 || n.BitLen() > 8*size {
		r.FailAt(start, "expected a number of at most 128 bits")
		return nil
	}
	bytes := n.FillBytes(make([]byte, size))
	slices.Reverse(bytes)
	return bytes
}

func (r *reader) readBase64() []byte {
	start := r.At
	bytes, err := base64.StdEncoding.DecodeString(r.Quoted())
	if err != nil {
		r.FailAt(start, "%v", err)
	}
	return bytes
}

// readBinary reads the operands of .incbin: a file, how many of its bytes to skip, and how many to take.
func (r *reader) readBinary() []byte {
	bytes := r.ReadFile(r.Quoted())
	if r.Accept(',') && r.Peek() != ',' {
		bytes = bytes[r.IntIn(0, int64(len(bytes))):]
	}
	if r.Accept(',') {
		bytes = bytes[:min(r.IntIn(0, math.MaxInt64), int64(len(bytes)))]
	}
	return bytes
}

func appendSignedLEB(bytes []byte, n int64) []byte {
	const more = 0x80
	for ; n < -more/2 || n >= more/2; n >>= 7 {
		bytes = append(bytes, byte(n)|more)
	}
	return append(bytes, byte(n)&^more)
}
