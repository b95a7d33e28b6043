// Package machine converts between instructions and their bytes, for every processor from GFX6 on.
//
// Operands are as LLVM has them: a tied source repeats its result, and a float constant is its bit pattern.
// Encoding what was decoded gives the same bytes, whatever they were.
package machine
