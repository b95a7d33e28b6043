// What every opcode is, whatever the processor.
#include "probe.h"

#define RELATIONS(X)                                                                                                   \
  X(getVOPe32) X(getVOPe64) X(getCommuteRev) X(getCommuteOrig) X(getSDWAOp) X(getBasicFromSDWAOp) X(getDPPOp32)        \
  X(getDPPOp64) X(getSOPKOp) X(getAddr64Inst) X(getGlobalSaddrOp) X(getGlobalVaddrOp) X(getFlatScratchInstSSfromSV)    \
  X(getFlatScratchInstSTfromSS) X(getFlatScratchInstSVfromSS) X(getFlatScratchInstSVfromSVS)                           \
  X(getMFMAEarlyClobberOp) X(getMFMASrcCVDstAGPROp) X(getVCMPXNoSDstOp) X(getVCMPXOpFromVCMP)
#define PREDICATES(X) X(getMAIIsDGEMM) X(getMAIIsGFX940XDL) X(isTrue16Inst)

namespace llvm::AMDGPU {
#define X(Name) int Name(OpcodeNumber);
RELATIONS(X)
#undef X
#define X(Name) bool Name(unsigned);
PREDICATES(X)
#undef X
} // namespace llvm::AMDGPU

static json::Array registerNames(Machine &M, ArrayRef<MCPhysReg> Regs) {
  json::Array Names;
  for (MCPhysReg Reg : Regs)
    Names.push_back(StringRef(M.Regs->getName(Reg)).lower());
  return Names;
}

static json::Array operands(const MCInstrDesc &Desc) {
  json::Array Operands;
  for (auto [Index, Operand] : enumerate(Desc.operands()))
    Operands.push_back(json::Object{
        {"NameNumber", operandNameNumber(Desc.Opcode, Index)},
        {"Type", Operand.OperandType},
        {"Class", Operand.RegClass},
        {"ClassByMode", Operand.isLookupRegClassByHwMode()},
        {"TiedTo", Desc.getOperandConstraint(Index, MCOI::TIED_TO)},
        {"EarlyClobber", Desc.getOperandConstraint(Index, MCOI::EARLY_CLOBBER) >= 0},
    });
  return Operands;
}

// Returns the first opcode with the same operands, so that each list is printed once.
static unsigned firstAlike(const MCInstrDesc &Desc) {
  static std::map<std::pair<const MCOperandInfo *, std::vector<int>>, unsigned> Firsts;
  std::vector<int> Names;
  for (unsigned Index = 0; Index < Desc.NumOperands; Index++)
    Names.push_back(operandNameNumber(Desc.Opcode, Index));
  return Firsts.try_emplace({Desc.operands().data(), Names}, Desc.Opcode).first->second;
}

static void writeOpcode(Machine &M, const MCInstrDesc &Desc, json::OStream &Out) {
  json::Object Related;
#define X(Name)                                                                                                        \
  if (int To = AMDGPU::Name(Desc.Opcode); To >= 0 && To != OpcodeNumber(-1))                                             \
    Related[#Name] = To;
  RELATIONS(X)
#undef X
  json::Array Predicates;
#define X(Name)                                                                                                        \
  if (AMDGPU::Name(Desc.Opcode))                                                                                       \
    Predicates.push_back(#Name);
  PREDICATES(X)
#undef X
  unsigned Alike = firstAlike(Desc);
  writeObject(Out, {
      {"Name", M.Instrs->getName(Desc.Opcode)},
      {"Size", Desc.getSize()},
      {"Defs", Desc.getNumDefs()},
      {"Flags", Desc.Flags},
      {"TargetFlags", Desc.TSFlags},
      {"Operands", Alike == Desc.Opcode ? operands(Desc) : json::Array()},
      {"OperandsOf", Alike},
      {"ImplicitUses", registerNames(M, Desc.implicit_uses())},
      {"ImplicitDefs", registerNames(M, Desc.implicit_defs())},
      {"Related", std::move(Related)},
      {"Predicates", std::move(Predicates)},
  });
}

static Question Opcodes("opcodes", [](Machine &M, json::OStream &Out) {
  Out.array([&] {
    for (unsigned Opcode = 0; Opcode < M.Instrs->getNumOpcodes(); Opcode++)
      writeOpcode(M, M.Instrs->get(Opcode), Out);
  });
});

static Question Classes("classes", [](Machine &M, json::OStream &Out) {
  json::Array All;
  const TargetRegisterInfo *Info = M.Compiler->getRegisterInfo();
  for (unsigned Number = 0; Number < Info->getNumRegClasses(); Number++) {
    const TargetRegisterClass *Class = Info->getRegClass(Number);
    All.push_back(json::Object{
        {"Name", StringRef(Info->getRegClassName(Class)).lower()},
        {"Bits", Info->getRegSizeInBits(*Class).getFixedValue()},
        {"Allocatable", Class->isAllocatable()},
        {"Members", registerNames(M, Class->getRegisters())},
    });
  }
  Out.value(std::move(All));
});
