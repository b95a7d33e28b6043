// Where each opcode keeps its operands, found by encoding samples and watching which bits move.
#include "probe.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/TargetRegistry.h"
#include <bitset>

namespace {
constexpr unsigned MaxBits = 192;
using Bits = std::bitset<MaxBits>;

// A register's value is its index or source code, with these bits. They match package machine.
enum : uint32_t { Vector = 1 << 8, Accumulator = 1 << 9, HighHalf = 1 << 10, Scalar = 1 << 11 };
// The bits of LLVM's encoding value of a register.
enum : uint32_t { IsVGPR = 1 << 10, IsAGPR = 1 << 11, IsHigh = 1 << 12 };
enum : unsigned { SourceSCC = 253, DPP8Marker = 0xe9 };

struct Sample {
  MCOperand Operand;
  uint32_t Value;
};

struct Encoding {
  Bits Set;
  size_t Bytes;
};

json::Array words(Bits Set, size_t Bytes) {
  json::Array Words;
  for (; Words.size() < Bytes / 4; Set >>= 32)
    Words.push_back(static_cast<int64_t>((Set & Bits(UINT32_MAX)).to_ullong()));
  return Words;
}

class Prober {
public:
  explicit Prober(Machine &M) : M(M) {
    for (unsigned Reg = 1; Reg < M.Regs->getNumRegs(); Reg++)
      Registers[M.Regs->getName(Reg)] = Reg;
    for (unsigned Opcode = 0; Opcode < M.Instrs->getNumOpcodes(); Opcode++)
      Opcodes[M.Instrs->getName(Opcode)] = Opcode;
    if (!M.Assembler->checkFeatures("+southern-islands") && !M.Assembler->checkFeatures("+sea-islands"))
      Disassembler = M.Backend->createMCDisassembler(*M.Assembler, *M.Context);
  }

  // Twin is the opcode that the assembler has for the same instruction.
  json::Object layout(unsigned Opcode, unsigned Twin) {
    const MCInstrDesc &Desc = M.Instrs->get(Opcode);
    MCInst Seed;
    Seed.setOpcode(Opcode);
    for (const MCOperandInfo &Operand : Desc.operands())
      Seed.addOperand(samples(Operand).front().Operand);
    Encoding Base = encode(Seed);
    Bits Covered;
    json::Array Fields;
    for (auto [Index, Operand] : enumerate(Desc.operands()))
      findFields(Seed, Index, samples(Operand), Fields, Covered);
    json::Object Layout{
        {"Real", Opcode}, {"Twin", Twin}, {"Base", words(Base.Set & ~Covered, Base.Bytes)}, {"Fields", std::move(Fields)}};
    if (Disassembler)
      askDisassembler(Desc, Base, Covered, Layout);
    return Layout;
  }

  // 0 if there is none.
  unsigned opcodeNamed(StringRef Name) const { return Opcodes.lookup(Name); }

private:
  // The values to try in an operand. Each bit of the value is set in a different selection of them.
  const std::vector<Sample> &samples(const MCOperandInfo &Operand) {
    int Class = M.regClass(Operand);
    bool TakesCodes = Operand.OperandType == BarrierIDType ||
                      (Class != NoClass && Operand.OperandType >= FirstSourceType && Operand.OperandType <= LastSourceType);
    auto [Entry, IsNew] = Samples.try_emplace({Class, TakesCodes});
    if (IsNew && Class == NoClass && !TakesCodes)
      for (uint32_t Value : {0u, ~0u, 0xaaaaaaaa, 0xcccccccc, 0xf0f0f0f0, 0xff00ff00, 0xffff0000})
        Entry->second.push_back({MCOperand::createImm(Value), Value});
    else if (IsNew)
      Entry->second = registerSamples(Class, TakesCodes);
    return Entry->second;
  }

  // Tuples are probed with single registers, since their alignment would hide a field's low bits.
  // Scalar registers stand in for constants, whose codes lie in the same field.
  std::vector<Sample> registerSamples(int Class, bool HasScalars) {
    uint32_t Kinds = 0;
    bool HasUpperVGPRs = false;
    if (Class != NoClass)
      for (MCRegister Reg : M.Regs->getRegClass(Class)) {
        uint32_t Value = M.Regs->getEncodingValue(Reg);
        Kinds |= Value;
        HasScalars |= !(Value & (IsVGPR | IsAGPR));
        HasUpperVGPRs |= Value & IsVGPR && Value & 0x80;
      }
    std::vector<Sample> Found;
    auto Add = [&](const Twine &Name, uint32_t Value) {
      Found.push_back({MCOperand::createReg(Registers.at(Name.str())), Value});
    };
    for (unsigned Index : {0, 0xff, 0xaa, 0xcc, 0xf0}) {
      if (Kinds & IsVGPR)
        Add("VGPR" + Twine(Index), Index | Vector);
      if (Kinds & IsAGPR)
        Add("AGPR" + Twine(Index), Index | Vector | Accumulator);
    }
    if (Kinds & IsHigh && HasUpperVGPRs)
      Add("VGPR0_HI16", Vector | HighHalf);
    if (HasScalars) {
      for (unsigned Index : {0, 1, 2, 4, 8, 16, 32, 64})
        Add("SGPR" + Twine(Index), Index | Scalar);
      Add("SRC_SCC", SourceSCC | Scalar);
    }
    return Found;
  }

  Encoding encode(const MCInst &Inst) {
    SmallString<32> Bytes;
    SmallVector<MCFixup> Fixups;
    M.Emitter->encodeInstruction(Inst, Bytes, Fixups, *M.Assembler);
    Encoding Result{{}, Bytes.size()};
    for (uint8_t Byte : reverse(Bytes))
      Result.Set = Result.Set << 8 | Bits(Byte);
    return Result;
  }

  // Each encoded bit that moves must follow one bit of the value. A field is {operand, value bit, encoded bit, width};
  // its value bit is -1 where none explains it.
  void findFields(MCInst Inst, unsigned Index, ArrayRef<Sample> Tried, json::Array &Fields, Bits &Covered) {
    SmallVector<Bits, 24> Seen;
    Bits Moved;
    for (const Sample &S : Tried) {
      Inst.getOperand(Index) = S.Operand;
      Seen.push_back(encode(Inst).Set);
      Moved |= Seen.back() ^ Seen.front();
    }
    auto Follows = [&](unsigned To, int From) {
      return To < MaxBits && From < 32 && Moved[To] &&
             all_of(seq(Tried.size()), [&](size_t I) { return Seen[I][To] == (Tried[I].Value >> From & 1); });
    };
    for (unsigned To = 0, Width; To < MaxBits; To += Width) {
      Width = 1;
      if (!Moved[To])
        continue;
      int From = 31;
      while (From >= 0 && !Follows(To, From))
        From--;
      while (From >= 0 && (To + Width) % 32 != 0 && Follows(To + Width, From + Width))
        Width++;
      Fields.push_back(json::Array{Index, From, To, Width});
    }
    Covered |= Moved;
  }

  // Adds the opcode that the disassembler takes these bits for, and the bits that it ignores.
  void askDisassembler(const MCInstrDesc &Desc, Encoding Probe, Bits Covered, json::Object &Layout) {
    if (M.Instrs->getName(Desc.Opcode).contains("dpp8"))
      Probe.Set |= Bits(DPP8Marker) << (Probe.Bytes - 8) * 8;
    std::vector<int64_t> Meaning = decode(Probe);
    Layout["Disassembled"] = Meaning.empty() ? -1 : Meaning.front();
    Bits Ignored;
    for (unsigned Bit = 0; Bit < Probe.Bytes * 8 && !Meaning.empty(); Bit++)
      Ignored[Bit] = !Covered[Bit] && decode({Bits(Probe.Set).flip(Bit), Probe.Bytes}) == Meaning;
    Layout["Ignored"] = words(Ignored, Probe.Bytes);
  }

  // The opcode, then the operands; or nothing if the bits are not one whole instruction.
  std::vector<int64_t> decode(Encoding Encoded) {
    SmallVector<uint8_t, 32> Bytes;
    for (; Bytes.size() < Encoded.Bytes; Encoded.Set >>= 8)
      Bytes.push_back((Encoded.Set & Bits(0xff)).to_ulong());
    MCInst Inst;
    uint64_t Size;
    Disassembler->CommentStream = &nulls();
    if (Disassembler->getInstruction(Inst, Size, Bytes, 0, nulls()) == MCDisassembler::Fail || Size != Bytes.size())
      return {};
    // A GFX12 buffer access has a second opcode for when its unused format field is not 1.
    StringRef Name = M.Instrs->getName(Inst.getOpcode());
    std::vector<int64_t> Meaning{Name.consume_back("_format") ? opcodeNamed(Name) : Inst.getOpcode()};
    for (const MCOperand &Operand : Inst)
      Meaning.push_back(Operand.isReg() ? Operand.getReg().id() : Operand.isImm() ? Operand.getImm() : -1);
    return Meaning;
  }

  static constexpr int NoClass = -1;
  Machine &M;
  MCDisassembler *Disassembler = nullptr; // LLVM has none for GFX6 and GFX7
  StringMap<MCRegister> Registers;
  StringMap<unsigned> Opcodes;
  std::map<std::pair<int, bool>, std::vector<Sample>> Samples;
};
} // namespace

static Question Layouts("layouts", [](Machine &M) -> json::Value {
  std::set<unsigned> Opcodes;
  for (const Match &Row : M.matches())
    Opcodes.insert(Row.Row->Opcode);
  Prober P(M);
  json::Array All;
  for (unsigned Opcode : Opcodes) {
    All.push_back(P.layout(Opcode, Opcode));
    // GFX9 has a second way to encode a scalar offset in a register, which only the disassembler knows.
    StringRef Stem = M.Instrs->getName(Opcode);
    if (unsigned Other = Stem.consume_back("_vi") ? P.opcodeNamed((Stem + "_alt_gfx9").str()) : 0)
      All.push_back(P.layout(Other, Opcode));
  }
  return All;
});
