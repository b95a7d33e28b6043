// Where each opcode keeps its operands, found by encoding samples and watching which bits move.
#include "probe.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/TargetRegistry.h"
#include <bitset>

namespace {
constexpr unsigned MaxBits = 192;
using Bits = std::bitset<MaxBits>;
// The same bits, as a little-endian host stores them.
using RawBits = std::array<uint8_t, MaxBits / 8>;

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

// The opcode, then the operands; or nothing if the bits are not one whole instruction.
using Decoded = SmallVector<int64_t, 24>;

json::Array words(Bits Set, size_t Bytes) {
  json::Array Words;
  for (; Words.size() < Bytes / 4; Set >>= 32)
    Words.push_back(static_cast<int64_t>((Set & Bits(UINT32_MAX)).to_ullong()));
  return Words;
}

class Prober {
public:
  Prober(Machine &M, json::OStream &Out) : M(M), Out(Out) {
    for (unsigned Reg = 1; Reg < M.Regs->getNumRegs(); Reg++)
      Registers[M.Regs->getName(Reg)] = Reg;
    for (unsigned Opcode = 0; Opcode < M.Instrs->getNumOpcodes(); Opcode++)
      Opcodes[M.Instrs->getName(Opcode)] = Opcode;
    if (!M.Assembler->checkFeatures("+southern-islands") && !M.Assembler->checkFeatures("+sea-islands"))
      Disassembler = M.Backend->createMCDisassembler(*M.Assembler, *M.Context);
  }

  // Twin is the opcode that the assembler has for the same instruction.
  void writeLayout(unsigned Opcode, unsigned Twin) {
    const MCInstrDesc &Desc = M.Instrs->get(Opcode);
    MCInst Seed;
    Seed.setOpcode(Opcode);
    for (const MCOperandInfo &Operand : Desc.operands())
      Seed.addOperand(samples(Operand).front().Operand);
    Encoding Base = encode(Seed);
    Bits Covered;
    Out.object([&] {
      Out.attribute("Real", Opcode);
      Out.attribute("Twin", Twin);
      Out.attributeArray("Fields", [&] {
        for (auto [Index, Operand] : enumerate(Desc.operands()))
          Covered |= writeFields(Seed, Index, samples(Operand));
      });
      Out.attribute("Base", words(Base.Set & ~Covered, Base.Bytes));
      if (Disassembler)
        askDisassembler(Desc, Base, Covered);
    });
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
    RawBits Raw{};
    copy(Bytes.substr(0, Raw.size()), Raw.begin());
    return {__builtin_bit_cast(Bits, Raw), Bytes.size()};
  }

  // Each encoded bit that moves must follow one bit of the value. A field is {operand, value bit, encoded bit, width};
  // its value bit is -1 where none explains it. Returns the bits that move.
  Bits writeFields(MCInst Inst, unsigned Index, ArrayRef<Sample> Tried) {
    SmallVector<Bits, 24> Seen;
    Bits Moved;
    for (const Sample &S : Tried) {
      Inst.getOperand(Index) = S.Operand;
      Seen.push_back(encode(Inst).Set);
      Moved |= Seen.back() ^ Seen.front();
    }
    // The bits of the value that an encoded bit follows in every sample.
    auto Followed = [&](unsigned To) {
      uint64_t All = Moved[To] ? UINT32_MAX : 0;
      for (size_t I = 0; All && I < Tried.size(); I++)
        All &= Seen[I][To] ? Tried[I].Value : ~Tried[I].Value;
      return All;
    };
    for (unsigned To = 0, Width; To < MaxBits; To += Width) {
      Width = 1;
      if (!Moved[To])
        continue;
      int From = bit_width(Followed(To)) - 1;
      while (From >= 0 && (To + Width) % 32 != 0 && Followed(To + Width) >> (From + Width) & 1)
        Width++;
      Out.value({Index, From, To, Width});
    }
    return Moved;
  }

  // Writes the opcode that the disassembler takes these bits for, and the bits that it ignores.
  void askDisassembler(const MCInstrDesc &Desc, Encoding Probe, Bits Covered) {
    if (M.Instrs->getName(Desc.Opcode).contains("dpp8"))
      Probe.Set |= Bits(DPP8Marker) << (Probe.Bytes - 8) * 8;
    Decoded Meaning = decode(Probe);
    Out.attribute("Disassembled", Meaning.empty() ? -1 : Meaning.front());
    Bits Ignored;
    for (unsigned Bit = 0; Bit < Probe.Bytes * 8 && !Meaning.empty(); Bit++)
      Ignored[Bit] = !Covered[Bit] && decode({Bits(Probe.Set).flip(Bit), Probe.Bytes}) == Meaning;
    Out.attribute("Ignored", words(Ignored, Probe.Bytes));
  }

  Decoded decode(Encoding Encoded) {
    auto Raw = __builtin_bit_cast(RawBits, Encoded.Set);
    auto Bytes = ArrayRef(Raw).take_front(Encoded.Bytes);
    MCInst Inst;
    uint64_t Size;
    Disassembler->CommentStream = &nulls();
    if (Disassembler->getInstruction(Inst, Size, Bytes, 0, nulls()) == MCDisassembler::Fail || Size != Bytes.size())
      return {};
    // A GFX12 buffer access has a second opcode for when its unused format field is not 1.
    StringRef Name = M.Instrs->getName(Inst.getOpcode());
    Decoded Meaning{Name.consume_back("_format") ? opcodeNamed(Name) : Inst.getOpcode()};
    for (const MCOperand &Operand : Inst)
      Meaning.push_back(Operand.isReg() ? Operand.getReg().id() : Operand.isImm() ? Operand.getImm() : -1);
    return Meaning;
  }

  static constexpr int NoClass = -1;
  Machine &M;
  json::OStream &Out;
  MCDisassembler *Disassembler = nullptr; // LLVM has none for GFX6 and GFX7
  StringMap<MCRegister> Registers;
  StringMap<unsigned> Opcodes;
  std::map<std::pair<int, bool>, std::vector<Sample>> Samples;
};
} // namespace

static Question Layouts("layouts", [](Machine &M, json::OStream &Out) {
  std::set<unsigned> Opcodes;
  for (const Match &Row : M.matches())
    Opcodes.insert(Row.Row->Opcode);
  Prober P(M, Out);
  Out.array([&] {
    for (unsigned Opcode : Opcodes) {
      P.writeLayout(Opcode, Opcode);
      // GFX9 has a second way to encode a scalar offset in a register, which only the disassembler knows.
      StringRef Stem = M.Instrs->getName(Opcode);
      if (unsigned Other = Stem.consume_back("_vi") ? P.opcodeNamed((Stem + "_alt_gfx9").str()) : 0)
        P.writeLayout(Other, Opcode);
    }
  });
});
