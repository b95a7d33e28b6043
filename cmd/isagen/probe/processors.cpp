// Which processors exist, and which opcodes each one has.
#include "probe.h"
#if LLVM_VERSION_MAJOR >= 23
#include "llvm/TargetParser/AMDGPUTargetParser.h"
template <typename Row> static StringRef keyOf(const Row &R) { return R.key(); }
#else
#include "llvm/TargetParser/TargetParser.h"
template <typename Row> static StringRef keyOf(const Row &R) { return R.Key; }
#endif

namespace llvm {
struct SIInstrInfo {
  int pseudoToMCOpcode(int Opcode) const;
};
struct AMDGPUTargetStreamer {
  static unsigned getElfMach(StringRef Processor);
};
} // namespace llvm

static Question Processors("processors", [](Machine &M, json::OStream &Out) {
  json::Array All;
  for (const SubtargetSubTypeKV &Processor : M.Assembler->getAllProcessorDescriptions()) {
    AMDGPU::GPUKind Kind = AMDGPU::parseArchAMDGCN(keyOf(Processor));
    if (Kind == AMDGPU::GK_NONE)
      continue;
    AMDGPU::IsaVersion Version = AMDGPU::getIsaVersion(keyOf(Processor));
    All.push_back(json::Object{
        {"Name", keyOf(Processor)},
        {"Canonical", AMDGPU::getArchNameAMDGCN(Kind)},
        {"Major", Version.Major},
        {"Minor", Version.Minor},
        {"Stepping", Version.Stepping},
        {"ELFMachine", AMDGPUTargetStreamer::getElfMach(keyOf(Processor))},
    });
  }
  Out.value(std::move(All));
});

// The latency of a matrix instruction is its number of passes; 0 if operands decide it.
static int latency(Machine &M, const MCInstrDesc &Desc) {
  const MCSchedClassDesc *Class = M.Assembler->getSchedModel().getSchedClassDesc(Desc.SchedClass);
  return Class->isValid() && !Class->isVariant() ? MCSchedModel::computeInstrLatency(*M.Assembler, *Class) : 0;
}

static void writeLowerings(Machine &M, json::OStream &Out) {
  auto *Lowerer = reinterpret_cast<const SIInstrInfo *>(M.Compiler->getInstrInfo());
  for (unsigned Opcode = TargetOpcode::GENERIC_OP_END + 1; Opcode < M.Instrs->getNumOpcodes(); Opcode++) {
    const MCInstrDesc &Desc = M.Instrs->get(Opcode);
    if (int Real = Desc.isPseudo() ? Lowerer->pseudoToMCOpcode(Opcode) : -1; Real >= 0)
      writeObject(Out, {{"Pseudo", Opcode}, {"Real", Real}, {"Latency", latency(M, Desc)}});
  }
}

static void writeModeClasses(Machine &M, json::OStream &Out) {
  std::map<int, int> Classes;
  for (unsigned Opcode = TargetOpcode::GENERIC_OP_END + 1; Opcode < M.Instrs->getNumOpcodes(); Opcode++)
    for (const MCOperandInfo &Operand : M.Instrs->get(Opcode).operands())
      if (Operand.isLookupRegClassByHwMode())
        Classes[Operand.RegClass] = M.Compiler->getInstrInfo()->getOpRegClassID(Operand);
  for (auto [ByMode, Class] : Classes)
    Out.attribute(itostr(ByMode), Class);
}

static Question Repertoire("repertoire", [](Machine &M, json::OStream &Out) {
  Out.object([&] {
    Out.attributeArray("Features", [&] {
      for (const SubtargetFeatureKV &Feature : M.Assembler->getAllProcessorFeatures())
        if (M.Assembler->hasFeature(Feature.Value))
          Out.value(keyOf(Feature));
    });
    Out.attributeArray("Matches", [&] {
      for (const Match &Row : M.matches())
        writeObject(Out, {{"Mnemonic", Row.Mnemonic}, {"Variant", Row.Variant}, {"Real", Row.Row->Opcode}});
    });
    Out.attributeArray("Lowerings", [&] { writeLowerings(M, Out); });
    Out.attributeObject("ModeClasses", [&] { writeModeClasses(M, Out); });
  });
});
