// How each real opcode is written, learnt by changing one operand at a time and watching the printer.
#include "probe.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

extern "C" void x_applyMnemonicAliases(StringRef &Mnemonic, const FeatureBitset &Features, unsigned Variant);

namespace {
// Numbers of operand names, which learnNames takes from opcodes that are known to have them.
int Offset, Compressed, Enable, Src0Modifiers, Src1Modifiers, Format, DPPControl;

void learnNames(Machine &M) {
  auto NameIn = [&](StringRef Name, unsigned Index) {
    auto Opcodes = seq(M.Instrs->getNumOpcodes());
    return operandNameNumber(*find_if(Opcodes, [&](unsigned Opcode) { return M.Instrs->getName(Opcode) == Name; }), Index);
  };
  Offset = NameIn("DS_READ_B32", 2), Compressed = NameIn("EXP", 6), Enable = NameIn("EXP", 7);
  Src0Modifiers = NameIn("V_ADD_F32_e64", 1), Src1Modifiers = NameIn("V_ADD_F32_e64", 3);
  Format = NameIn("TBUFFER_LOAD_FORMAT_X_OFFSET", 4), DPPControl = NameIn("V_MOV_B32_dpp", 3);
}

enum Modifier { Neg = 1, Abs = 2, SelectHigh = 4, SelectHighForHigh = 8, SignExtend = 16 };
constexpr uint64_t PackedFlag = 1ull << 49, SOPPFlag = 1 << 6;
constexpr int NumVariants = 6, RowShare1 = 0x151;

struct Word {
  std::string Text;
  bool AfterComma = false;
  bool operator==(const Word &Other) const { return Text == Other.Text; }
};
using Words = SmallVector<Word, 24>;

SmallString<256> print(Machine &M, const MCInst &Inst) {
  SmallString<256> Text;
  raw_svector_ostream Stream(Text);
  M.Printer->printInst(&Inst, 0, "", *M.Assembler, Stream);
  return Text;
}

// Splits at the spaces and commas outside brackets.
Words split(StringRef Text) {
  Words All;
  Text = Text.trim();
  for (bool AfterComma = false; !Text.empty();) {
    int Depth = 0;
    size_t End = find_if(Text, [&](char C) {
      Depth += (C == '(' || C == '[') - (C == ')' || C == ']');
      return !Depth && (C == ' ' || C == ',');
    }) - Text.begin();
    All.push_back({Text.take_front(End).str(), AfterComma});
    AfterComma = Text.substr(End).starts_with(",");
    Text = Text.substr(End).ltrim(" ,");
  }
  return All;
}

// A Learner studies one opcode, starting from an instance that has every modifier switched on.
class Learner {
public:
  Learner(Machine &M, unsigned Opcode) : M(M), Desc(M.Instrs->get(Opcode)) {
    Full.setOpcode(Opcode);
    for (unsigned I = 0; I < Desc.NumOperands; I++)
      Full.addOperand(isRegister(I) ? member(I, 0) : MCOperand::createImm(switchedOn(I)));
    // 64-bit operations allow only one kind of DPP control, and print a comment for any other.
    for (unsigned I = 0; I < Desc.NumOperands; I++)
      if (name(I) == DPPControl && StringRef(print(M, Full)).contains("/*"))
        Full.getOperand(I).setImm(RowShare1);
    Printed = split(print(M, Full));
  }

  std::string mnemonic() const { return Printed[0].Text; }

  // The words as a JSON array.
  std::string words() {
    Facts.resize(Printed.size());
    for (unsigned I = 0; I < Desc.NumOperands; I++)
      if (isRegister(I))
        studyRegister(I);
      else if (isModifiers(I))
        studyModifiers(I);
      else if (name(I) != Enable)
        studyImmediate(I);
    std::string All;
    raw_string_ostream Stream(All);
    Stream.SetBuffered();
    json::OStream Out(Stream);
    Out.array([&] {
      for (size_t At = 1; At < Printed.size(); At++) {
        Fact &F = Facts[At];
        writeObject(Out, {{"Text", F.IsRegister ? "" : Printed[At].Text},
                          {"AfterComma", Printed[At].AfterComma},
                          {"Operands", F.Operands},
                          {"Optional", F.Optional},
                          {"Large", F.Large},
                          {"Modifiers", F.Modifiers},
                          {"Elements", std::move(F.Elements)}});
        if (Desc.TSFlags & SOPPFlag)
          break; // one operand, however many words
      }
    });
    Stream.flush();
    return All;
  }

private:
  struct Fact {
    std::vector<int> Operands;
    bool IsRegister = false, Optional = false;
    std::string Large; // the word when its operand is 100
    int Modifiers = 0;
    json::Array Elements;
  };

  int name(unsigned I) const { return operandNameNumber(Desc.Opcode, I); }
  bool isRegister(unsigned I) const { return M.regClass(Desc.operands()[I]) >= 0; }
  bool isModifiers(unsigned I) const {
    return Desc.operands()[I].OperandType == InputModifiersType || name(I) == Src0Modifiers ||
           name(I) == Src1Modifiers;
  }
  bool isPacked() const { return Desc.TSFlags & PackedFlag; }

  MCOperand member(unsigned I, unsigned Which) const {
    const MCRegisterClass &Class = M.Regs->getRegClass(M.regClass(Desc.operands()[I]));
    return MCOperand::createReg(Class.getRegister(std::min(Which, Class.getNumRegs() - 1)));
  }

  int64_t switchedOn(unsigned I) const {
    if (isModifiers(I))
      return Neg | Abs | SelectHigh | (isPacked() ? 0 : SelectHighForHigh);
    return name(I) == Enable ? 0xf : name(I) == Format ? 0x22 : 1;
  }

  Words with(MCInst Inst, unsigned I, MCOperand Value) const {
    Inst.getOperand(I) = Value;
    return split(print(M, Inst));
  }
  Words with(unsigned I, int64_t Value) const { return with(Full, I, MCOperand::createImm(Value)); }

  static size_t firstChange(const Words &From, const Words &To) {
    return std::mismatch(From.begin(), From.end(), To.begin(), To.end()).first - From.begin();
  }

  void studyRegister(unsigned I) {
    MCInst Plain = Full;
    for (unsigned Other = 0; Other < Desc.NumOperands; Other++)
      if (name(Other) == Compressed) // it would hide two sources
        Plain.getOperand(Other).setImm(0);
    Words Before = split(print(M, Plain)), After = with(Plain, I, member(I, 1));
    if (member(I, 0).getReg() == member(I, 1).getReg())
      After = with(Plain, I, MCOperand::createImm(0));
    if (size_t At = firstChange(Before, After); At < Before.size()) {
      Facts[At].Operands.push_back(I);
      Facts[At].IsRegister = true;
    }
  }

  void studyImmediate(unsigned I) {
    Words Off = with(I, 0);
    if (name(I) == Compressed || name(I) == Format) { // these do not simply vanish at 0
      auto IsIt = [&](Word &W) { return StringRef(W.Text).starts_with(name(I) == Format ? "format:" : "compr"); };
      if (auto It = find_if(Printed, IsIt); It != Printed.end())
        Facts[It - Printed.begin()].Operands.push_back(I), Facts[It - Printed.begin()].Optional = true;
      return;
    }
    size_t At = Desc.TSFlags & SOPPFlag ? 1 : firstChange(Printed, Off);
    if (At >= Printed.size())
      return;
    Facts[At].Operands.push_back(I);
    Facts[At].Optional = Off.size() < Printed.size() && !(Desc.TSFlags & SOPPFlag && Off.size() > 1);
    StringRef Text = Printed[At].Text;
    if (Text == "1" || Text == "0x1" || name(I) == Offset || Text.starts_with("bitop3"))
      Facts[At].Large = with(I, 100)[At].Text;
  }

  // A bit shows either on the source itself, or as an element of an array such as op_sel:[0,1].
  void studyModifiers(unsigned I) {
    for (int Bit : {Neg, Abs, SelectHigh, SelectHighForHigh, SignExtend}) {
      Words Flipped = with(I, switchedOn(I) ^ Bit);
      size_t At = firstChange(Printed, Flipped);
      if (At >= Printed.size())
        continue;
      auto [Key, Elements] = StringRef(Printed[At].Text).split(":[");
      if (Elements.empty()) {
        Facts[At].Modifiers |= Flipped.size() == Printed.size() ? Bit : 0;
        continue;
      }
      // An array vanishes when its last element that differs from the default is reset.
      char Default = isPacked() && Key == "op_sel_hi" ? '1' : '0';
      StringRef Now = Flipped.size() == Printed.size() ? StringRef(Flipped[At].Text).split(":[").second : "";
      for (size_t K = 0; K < Elements.size(); K += 2)
        if (Elements[K] != (Now.empty() ? Default : Now[K]))
          Facts[At].Elements.push_back(json::Object{{"Index", K / 2}, {"Operand", I}, {"Bit", Bit}});
    }
  }

  Machine &M;
  const MCInstrDesc &Desc;
  MCInst Full;
  Words Printed;
  std::vector<Fact> Facts;
};

// Aliases are compiled into a string matcher, so it is asked about each name that an opcode or a mnemonic suggests.
std::set<std::string> plausibleMnemonics(Machine &M) {
  StringSet<> Distinct;
  for (unsigned Opcode = 0; Opcode < M.Instrs->getNumOpcodes(); Opcode++)
    for (std::string Name = M.Instrs->getName(Opcode).lower(); Name.find('_') != Name.npos && Distinct.insert(Name).second;)
      Name.resize(Name.rfind('_'));
  Machine Everything = M;
  Everything.MatchFeatures.set();
  for (const Match &Row : Everything.matches())
    Distinct.insert(Row.Mnemonic);
  std::set<std::string> Names(Distinct.keys().begin(), Distinct.keys().end());
  auto Starting = [&](std::string Prefix) { return std::set(Names.lower_bound(Prefix), Names.lower_bound(Prefix + "~")); };
  // Old matrix names lack up to two underscores.
  for (std::string Prefix : {"v_mfma_", "v_mfma_", "v_smfmac_", "v_smfmac_"})
    for (const std::string &Name : Starting(Prefix))
      for (size_t At = Name.find('_', Prefix.size()); At != Name.npos; At = Name.find('_', At + 1))
        Names.insert(std::string(Name).erase(At, 1));
  for (std::string Name : Starting("v_cmp"))
    if (size_t At = Name.find("_t_"); At != Name.npos)
      Names.insert(Name.replace(At, 3, "_tru_"));
  // Some of AMD's manuals name instructions in their own way.
  for (const std::string &Name : Starting("image_bvh"))
    Names.insert(Name.substr(strlen("image_")));
  for (std::string Name : Starting("ds_rsub"))
    Names.insert(Name.replace(0, strlen("ds_rsub"), "ds_subrev"));
  for (std::string Space : {"ds", "global"})
    for (const char *Size : {"64", "96", "128"})
      for (const char *Element : {"4", "6", "8", "16"})
        Names.insert({Space + "_load_b" + Size + "_tr_b" + Element, Space + "_load_tr_b" + Size});
  Names.insert({"v_add3_nc_u32", "v_xor_add_u32", "v_interp_p2_new_f32", "v_fma_mix_f32_f16",
                "image_atomic_min_num_flt", "image_atomic_max_num_flt"});
  return Names;
}

json::Object aliases(Machine &M) {
  json::Object All;
  for (const std::string &Name : plausibleMnemonics(M))
    for (unsigned Variant = 0; Variant < NumVariants; Variant++) {
      StringRef Canonical = Name;
      x_applyMnemonicAliases(Canonical, M.MatchFeatures, Variant);
      if (Canonical != Name)
        All.try_emplace(Name, Canonical.str());
    }
  return All;
}

// Prints the first line that assembles with each value of one operand, and keeps the words that hold a symbolic name.
json::Object spellings(Machine &M, ArrayRef<StringRef> Lines, int Count, StringRef Marker) {
  json::Object All;
  MCInst Inst;
  if (none_of(Lines, [&](StringRef Line) { return M.parse(Line, Inst); }))
    return All;
  // The line gives its operand the value 3.
  MCOperand *Operand = find_if(Inst, [](MCOperand &O) { return O.isImm() && O.getImm() == 3; });
  for (int Value = 0; Value < Count; Value++) {
    Operand->setImm(Value);
    for (Word &W : split(print(M, Inst)))
      if (StringRef(W.Text).contains(Marker))
        All[itostr(Value)] = W.Text;
  }
  return All;
}

// Writes the form of each opcode, and returns the templates that the forms refer to.
std::vector<std::string> writeForms(Machine &M, json::OStream &Out) {
  std::vector<std::string> Templates;
  StringMap<size_t> Known;
  std::set<unsigned> Studied;
  for (const Match &Row : M.matches()) {
    if (!Studied.insert(Row.Row->Opcode).second)
      continue;
    Learner L(M, Row.Row->Opcode);
    auto [It, IsNew] = Known.try_emplace(L.words(), Templates.size());
    if (IsNew)
      Templates.push_back(It->first().str());
    Out.attributeBegin(itostr(Row.Row->Opcode));
    writeObject(Out, {{"Mnemonic", L.mnemonic()}, {"Template", It->second}});
    Out.attributeEnd();
  }
  return Templates;
}

Question Syntax("syntax", [](Machine &M, json::OStream &Out) {
  learnNames(M);
  Out.object([&] {
    std::vector<std::string> Templates;
    Out.attributeObject("Forms", [&] { Templates = writeForms(M, Out); });
    Out.attributeArray("Templates", [&] { for_each(Templates, [&](StringRef Text) { Out.rawValue(Text); }); });
    Out.attribute("Aliases", aliases(M));
    Out.attribute("Registers", spellings(M, {"s_getreg_b32 s0, 3"}, 64, "HW_REG"));
    Out.attribute("Messages", spellings(M, {"s_sendmsg 3"}, 1024, "MSG_"));
    Out.attribute("Formats", spellings(M, {"tbuffer_load_format_x v0, off, s[0:3], s0 format:3"}, 128, "BUF_"));
  });
});
} // namespace
