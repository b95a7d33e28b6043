// Sets up LLVM for one processor and answers one question about it.
#include "probe.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCObjectFileInfo.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"

extern "C" {
void LLVMInitializeAMDGPUTargetInfo(), LLVMInitializeAMDGPUTarget(), LLVMInitializeAMDGPUTargetMC(),
    LLVMInitializeAMDGPUAsmParser(), LLVMInitializeAMDGPUDisassembler();
extern const MatchRow x_MatchTable0[], x_MatchTable1[], x_MatchTable2[], x_MatchTable3[], x_MatchTable4[],
    x_MatchTable5[];
extern const char x_MnemonicTable[];
extern const FeatureBitset x_FeatureBitsets[];
}

namespace llvm::AMDGPU {
enum class OpName : uint8_t;
OpName getOperandIdxName(OpcodeNumber Opcode, int16_t Index);
} // namespace llvm::AMDGPU

namespace {
// Catcher is a streamer that keeps what the parser emits.
struct Catcher : MCStreamer {
  explicit Catcher(MCContext &Context) : MCStreamer(Context) {}
  void emitInstruction(const MCInst &Inst, const MCSubtargetInfo &) override { Caught.push_back(Inst); }
  bool emitSymbolAttribute(MCSymbol *, MCSymbolAttr) override { return true; }
  void emitCommonSymbol(MCSymbol *, uint64_t, Align) override {}
  SmallVector<MCInst, 1> Caught;
};
} // namespace

Machine::Machine(StringRef Processor, StringRef Features) {
  Backend = TargetRegistry::lookupTarget(TT, Error);
  TM = Backend->createTargetMachine(TT, Processor, Features, TargetOptions(), std::nullopt);
  auto *Host = new Module("probe", *new LLVMContext);
  auto *Signature = FunctionType::get(Type::getVoidTy(Host->getContext()), false);
  Compiler = TM->getSubtargetImpl(*Function::Create(Signature, Function::ExternalLinkage, "f", Host));
  Instrs = TM->getMCInstrInfo();
#if LLVM_VERSION_MAJOR >= 23
  AsmInfo = &TM->getMCAsmInfo(), Regs = &TM->getMCRegisterInfo(), Assembler = &TM->getMCSubtargetInfo();
  Context = new MCContext(TT, *AsmInfo, *Regs, *Assembler);
#else
  AsmInfo = TM->getMCAsmInfo(), Regs = TM->getMCRegisterInfo(), Assembler = TM->getMCSubtargetInfo();
  Context = new MCContext(TT, AsmInfo, Regs, Assembler);
#endif
  Context->setObjectFileInfo(Backend->createMCObjectFileInfo(*Context, false));
  Emitter = Backend->createMCCodeEmitter(*Instrs, *Context);
  Printer = Backend->createMCInstPrinter(TT, 0, *AsmInfo, *Instrs, *Regs);
  MCInst Ignored;
  parse("s_nop 0", Ignored); // only a parser knows MatchFeatures
}

bool Machine::parse(StringRef Line, MCInst &Inst) {
  SourceMgr Sources;
  Sources.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy((Line + "\n").str()), SMLoc());
  Error.clear();
  Sources.setDiagHandler(
      [](const SMDiagnostic &Diagnostic, void *First) {
        if (auto &Text = *static_cast<std::string *>(First); Text.empty())
          Text = Diagnostic.getMessage();
      },
      &Error);
  Catcher Output(*Context);
  Backend->createNullTargetStreamer(Output);
  std::unique_ptr<MCAsmParser> Parser(createMCAsmParser(Sources, *Context, Output, *AsmInfo));
#if LLVM_VERSION_MAJOR >= 23
  std::unique_ptr<MCTargetAsmParser> TargetParser(Backend->createMCAsmParser(*Assembler, *Parser, *Instrs));
#else
  std::unique_ptr<MCTargetAsmParser> TargetParser(Backend->createMCAsmParser(*Assembler, *Parser, *Instrs, {}));
#endif
  Parser->setTargetParser(*TargetParser);
  MatchFeatures = TargetParser->getAvailableFeatures();
  Parser->Run(false, true);
  if (!Error.empty() || Output.Caught.size() != 1)
    return false;
  Inst = Output.Caught[0];
  return true;
}

std::vector<Match> Machine::matches() const {
  const MatchRow *Tables[] = {x_MatchTable0, x_MatchTable1, x_MatchTable2,
                              x_MatchTable3, x_MatchTable4, x_MatchTable5};
  const size_t Bytes[] = {MATCH_TABLE_BYTES};
  std::vector<Match> Accepted;
  for (unsigned Variant = 0; Variant < std::size(Tables); Variant++)
    for (const MatchRow &Row : ArrayRef(Tables[Variant], Bytes[Variant] / sizeof(MatchRow))) {
      const FeatureBitset &Needed = x_FeatureBitsets[Row.Features];
      const char *Counted = x_MnemonicTable + Row.Mnemonic; // a length byte, then the text
      if ((Needed & MatchFeatures) == Needed)
        Accepted.push_back({StringRef(Counted + 1, *Counted), Variant, &Row});
    }
  return Accepted;
}

int Machine::regClass(const MCOperandInfo &Operand) const {
  return Instrs->getOpRegClassID(Operand, Assembler->getHwMode(MCSubtargetInfo::HwMode_RegInfo));
}

int operandNameNumber(unsigned Opcode, unsigned Index) {
  static const auto Unnamed = AMDGPU::getOperandIdxName(TargetOpcode::COPY, 0);
  auto Name = Opcode <= TargetOpcode::GENERIC_OP_END ? Unnamed : AMDGPU::getOperandIdxName(Opcode, Index);
  return Name == Unnamed ? -1 : static_cast<int>(Name);
}

void writeObject(json::OStream &Out, Members All) {
  Out.object([&] {
    for (const auto &[Key, Value] : All)
      Out.attribute(Key, Value);
  });
}

std::map<StringRef, Question::Answer> &Question::all() {
  static std::map<StringRef, Answer> Questions;
  return Questions;
}

int main(int Count, char **Args) {
  if (Count != 4 || !Question::all().count(Args[1])) {
    errs() << "usage: probe QUESTION PROCESSOR FEATURES\n";
    return 2;
  }
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmParser();
  LLVMInitializeAMDGPUDisassembler();
  Machine M(Args[2], Args[3]);
  json::OStream Out(outs());
  Question::all()[Args[1]](M, Out);
}
