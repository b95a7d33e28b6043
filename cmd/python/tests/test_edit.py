import pickle
from pathlib import Path

import pytest

import siren


def test_fix_adds_the_wait_and_keeps_every_other_byte(faulty: str) -> None:
    text = faulty.replace("\n", "\r\n")
    want = text.replace("v_add", "s_nop 0\r\nv_add")
    Path("k.s").write_bytes(text.encode())
    assert siren.fix(text, mcpu="gfx942") == want
    assert siren.fix(text.encode(), mcpu="gfx942") == want.encode()
    assert siren.fix(Path("k.s"), mcpu="gfx942") == want
    assert Path("k.s").read_bytes() == text.encode()


def test_fix_repairs_a_code_object(racy: str) -> None:
    broken = siren.assemble(racy.replace("s_waitcnt vmcnt(0)", ""), emit="hsaco")
    Path("k.hsaco").write_bytes(broken)
    repaired = siren.fix(broken, disable="race")
    assert not siren.check(broken, disable="race")
    assert siren.check(repaired, disable="race")
    assert siren.fix(Path("k.hsaco"), disable="race") == repaired


def test_fix_raises_if_an_error_remains(faulty: str) -> None:
    with pytest.raises(siren.FixError, match="verify/") as raised:
        siren.fix("v_add_f32 v3, s0, s1\n" + faulty, mcpu="gfx942")
    error = pickle.loads(pickle.dumps(raised.value))
    assert [finding.line for finding in error.report.findings] == [1]
    assert "s_nop 0" in error.partial


def test_fix_edits_a_macro_only_if_told_to_expand(faulty: str) -> None:
    text = f".macro step\n{faulty}.endm\nstep\n"
    with pytest.raises(siren.FixError, match="expand") as raised:
        siren.fix(text, mcpu="gfx942")
    assert raised.value.partial is None
    assert "s_nop 0" in siren.fix(text, mcpu="gfx942", expand=True)


def test_fix_refuses_what_it_cannot_read() -> None:
    with pytest.raises(siren.InputError, match="unknown mnemonic"):
        siren.fix("v_nonsense v0", mcpu="gfx942")


def test_assemble(racy: str) -> None:
    assert siren.assemble("s_nop N\ns_endpgm", mcpu="gfx942", define={"N": 3}).hex() == "030080bf000081bf"
    elf_types = [siren.assemble(racy, emit=emit)[16] for emit in ("object", "hsaco")]
    assert elf_types == [1, 3]


def test_assemble_names_every_bad_line() -> None:
    with pytest.raises(siren.InputError, match=r"^<stdin>:1:.*\n<stdin>:3:"):
        siren.assemble("v_nonsense v0\ns_nop 0\nv_add_f32 v3, s0, s1", mcpu="gfx942")
