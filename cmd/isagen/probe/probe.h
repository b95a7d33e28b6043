// The probe asks LLVM's AMDGPU libraries for facts and prints them as JSON.
// The private entry points declared here must be rechecked when LLVM changes.
#pragma once
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/Support/JSON.h"
#include "llvm/Target/TargetMachine.h"
#include <map>
#include <set>

using namespace llvm;

#if LLVM_VERSION_MAJOR >= 23
using OpcodeNumber = uint32_t;
enum OperandType { FirstSourceType = 13, BarrierIDType = 39, LastSourceType = 45, InputModifiersType = 47 };
#else
using OpcodeNumber = uint16_t;
enum OperandType { FirstSourceType = 13, BarrierIDType = 37, LastSourceType = 43, InputModifiersType = 45 };
#endif

// One row of the assembler's match tables, which isagen makes linkable.
struct MatchRow {
  uint16_t Mnemonic;
  OpcodeNumber Opcode;
  uint16_t Converter, Features, Classes[26];
};

struct Match {
  StringRef Mnemonic;
  unsigned Variant; // plain, VOP3, SDWA, SDWA9, DPP, VOP3 DPP
  const MatchRow *Row;
};

// Machine is LLVM's view of one processor with some features, such as its wave size, switched on.
struct Machine {
  Machine(StringRef Processor, StringRef Features);

  // Assembles one line. On failure, Error holds the first diagnostic.
  bool parse(StringRef Line, MCInst &Inst);
  // The rows that this machine's assembler accepts.
  std::vector<Match> matches() const;
  // The operand's register class, or -1 if it is no register.
  int regClass(const MCOperandInfo &Operand) const;

  Triple TT{"amdgcn-amd-amdhsa"};
  const Target *Backend;
  TargetMachine *TM;
  const MCAsmInfo *AsmInfo;
  const MCInstrInfo *Instrs;
  const MCRegisterInfo *Regs;
  const MCSubtargetInfo *Assembler;    // as llvm-mc sees the processor
  const TargetSubtargetInfo *Compiler; // as llc sees it
  MCContext *Context;
  MCCodeEmitter *Emitter;
  MCInstPrinter *Printer;
  FeatureBitset MatchFeatures;
  std::string Error;
};

// The number of an operand's name in LLVM's enumeration, or -1 if it has none.
int operandNameNumber(unsigned Opcode, unsigned Index);

// Writes one object. Long answers are streamed, because each json::Object takes kilobytes.
using Members = std::initializer_list<std::pair<StringRef, json::Value>>;
void writeObject(json::OStream &Out, Members All);

// A static Question registers an answer for `probe NAME PROCESSOR FEATURES`.
struct Question {
  using Answer = void (*)(Machine &, json::OStream &);
  Question(StringRef Name, Answer A) { all()[Name] = A; }
  static std::map<StringRef, Answer> &all();
};
