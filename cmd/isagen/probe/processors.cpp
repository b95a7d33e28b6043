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

static Question Processors("processors", [](Machine &M) -> json::Value {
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
  return All;
});

// The latency of a matrix instruction is its number of passes; 0 if operands decide it.
static int latency(Machine &M, const MCInstrDesc &Desc) {
  const MCSchedClassDesc *Class = M.Assembler->getSchedModel().getSchedClassDesc(Desc.SchedClass);
  return Class->isValid() && !Class->isVariant() ? MCSchedModel::computeInstrLatency(*M.Assembler, *Class) : 0;
}

static Question Repertoire("repertoire", [](Machine &M) -> json::Value {
  json::Array Features, Matches, Lowerings;
  for (const SubtargetFeatureKV &Feature : M.Assembler->getAllProcessorFeatures())
    if (M.Assembler->hasFeature(Feature.Value))
      Features.push_back(keyOf(Feature));
  for (const Match &Row : M.matches())
    Matches.push_back(json::Object{{"Mnemonic", Row.Mnemonic}, {"Variant", Row.Variant}, {"Real", Row.Row->Opcode}});

  json::Object ModeClasses;
  auto *Lowerer = reinterpret_cast<const SIInstrInfo *>(M.Compiler->getInstrInfo());
  for (unsigned Opcode = TargetOpcode::GENERIC_OP_END + 1; Opcode < M.Instrs->getNumOpcodes(); Opcode++) {
    const MCInstrDesc &Desc = M.Instrs->get(Opcode);
    for (const MCOperandInfo &Operand : Desc.operands())
      if (Operand.isLookupRegClassByHwMode())
        ModeClasses[itostr(Operand.RegClass)] = M.Compiler->getInstrInfo()->getOpRegClassID(Operand);
    if (int Real = Lowerer->pseudoToMCOpcode(Opcode); Desc.isPseudo() && Real >= 0)
      Lowerings.push_back(json::Object{{"Pseudo", Opcode}, {"Real", Real}, {"Latency", latency(M, Desc)}});
  }
  return json::Object{{"Features", std::move(Features)},
                      {"Matches", std::move(Matches)},
                      {"Lowerings", std::move(Lowerings)},
                      {"ModeClasses", std::move(ModeClasses)}};
});
