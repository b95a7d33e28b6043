import pickle
import re
from pathlib import Path

import pytest

import siren
from siren._report import load_report


def rules(report: siren.Report) -> list[str]:
    return [finding.rule for finding in report.findings]


def test_a_finding_has_the_fields_of_the_json_report(faulty: str) -> None:
    report = siren.check(faulty, mcpu="gfx942")
    (finding,) = report.findings
    assert (finding.rule, finding.severity, finding.line, finding.target) == ("hazard/trans-use", "error", 2, "gfx942")
    assert finding.fix == "insert `s_nop 0` before line 2"
    assert [(place.line, place.text) for place in finding.related] == [(1, faulty.splitlines()[0])]
    assert str(report) == f"<stdin>:2:1: error: {finding.message} [hazard/trans-use]"
    assert (report.summary.instructions, report.summary.errors) == (3, 1)
    assert report.summary.patterns[0].producer == "v_exp_f32"
    assert not report.ok
    assert not report


def test_clean_code_gives_a_true_report(faulty: str) -> None:
    report = siren.check(faulty, mcpu="gfx90a")
    assert report
    assert report.findings == []


def test_unchecked_code_is_not_ok() -> None:
    report = siren.check(".long 0xffffffff\ns_endpgm", mcpu="gfx942")
    assert (report.summary.errors, report.ok) == (0, False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_bytes(faulty: str, encoding: str, kind: type) -> None:
    data = kind(faulty.replace("\n", "\r\n").encode(encoding))
    assert [finding.line for finding in siren.check(data, mcpu="gfx942").findings] == [2]


@pytest.mark.parametrize("name", ["kernel.s", "größe 大.s", "--all", "-"])
@pytest.mark.parametrize("kind", [Path, str])
def test_paths(faulty: str, name: str, kind: type) -> None:
    Path(name).write_bytes(faulty.encode())
    assert [Path(finding.file).name for finding in siren.check(kind(name), mcpu="gfx942").findings] == [name]


def test_one_line_of_text_is_no_path() -> None:
    assert siren.check("s_endpgm", mcpu="gfx942").summary.instructions == 1
    assert siren.check("s_endpgm ; " + "x" * 5000, mcpu="gfx942").summary.instructions == 1


def test_a_finding_in_a_binary_has_an_address(racy: str) -> None:
    (finding,) = siren.check(siren.assemble(racy, emit="hsaco"), workgroup=256).findings
    assert (finding.function, finding.line) == ("reverse", None)
    assert finding.address
    assert str(finding).startswith(f"<stdin>:{finding.address:#x}: error: ")


def test_includes_symbols_and_macros(faulty: str) -> None:
    Path("a,b").mkdir()
    Path("a,b/step.inc").write_bytes(f".macro step\n{faulty}.endm\n".encode())
    text = '.include "step.inc"\n.if FAST\nstep\n.else\ns_endpgm\n.endif\n'
    assert siren.check(text, mcpu="gfx942", include="a,b", define={"FAST": False})
    (finding,) = siren.check(text, mcpu="gfx942", include=[Path("a,b")], define={"FAST": 1}).findings
    assert finding.in_macro
    assert (finding.line, Path(finding.in_macro.file).name, finding.in_macro.line) == (3, "step.inc", 3)


def test_options_reach_the_program(faulty: str, racy: str) -> None:
    assert [finding.target for finding in siren.check(faulty, mcpu=["gfx90a", "gfx950"]).findings] == ["gfx950"]
    assert siren.check(faulty, mcpu="gfx942", disable=["trans-use"], wave=None).summary.suppressed == 1
    assert rules(siren.check("s_nop 7\ns_endpgm", mcpu="gfx942", surplus=False)) == []
    assert len(siren.check("s_nop 7\ns_endpgm", mcpu="gfx942", surplus=True).findings) == 1
    assert not siren.check(racy, workgroup=(256, 1, 1))
    assert siren.check(racy, workgroup=256, profile="llvm22")
    assert "kernel/lds-size" in rules(siren.check(racy.replace("size 1024", "size 0"), workgroup=256, lds=4))


def test_text_that_is_given_a_name_follows_the_project_file(faulty: str) -> None:
    Path("siren.toml").write_text('[[files]]\nmatch = "cdna/*.s"\nmcpu = ["gfx942"]\n')
    (finding,) = siren.check(faulty, stdin_filename="cdna/new.s").findings
    assert (finding.file, finding.target) == ("cdna/new.s", "gfx942")
    with pytest.raises(siren.InputError, match="no target"):
        siren.check(faulty, stdin_filename="cdna/new.s", no_project=True)


@pytest.mark.parametrize(
    ("source", "mcpu", "message"),
    [
        ("missing.s", "gfx942", "missing.s: no such file"),
        ("s_endpgm", None, "no target"),
        ("s_endpgm", "gfx9", 'unknown processor "gfx9"'),
        ("", "gfx942", "empty"),
        (b"\x7fELF\0\0", "gfx942", "<stdin>"),
    ],
)
def test_what_cannot_be_read_raises(source: str | bytes, mcpu: str | None, message: str) -> None:
    with pytest.raises(siren.InputError, match=re.escape(message)):
        siren.check(source, mcpu=mcpu)


def test_an_input_error_keeps_the_other_findings(faulty: str) -> None:
    with pytest.raises(siren.InputError, match=r"^<stdin>:4:1: unknown mnemonic") as raised:
        siren.check(faulty + "v_nonsense v0\n", mcpu="gfx942")
    report = pickle.loads(pickle.dumps(raised.value)).report
    assert [problem.line for problem in report.unreadable] == [4]
    assert "hazard/trans-use" in rules(report)


def test_wrong_calls() -> None:
    with pytest.raises(TypeError, match="unknown option 'cpu'; the options are mcpu"):
        siren.check("s_endpgm", cpu="gfx942")
    with pytest.raises(TypeError, match="text, bytes or a path, not list"):
        siren.check(["s_endpgm"])


def test_unknown_fields_are_kept_aside(faulty: str) -> None:
    report = siren.check(faulty, mcpu="gfx942")
    later = {**report.json, "new": 1, "findings": [{**report.json["findings"][0], "new": {"lds": 2}}]}
    assert load_report(later) == report
    assert load_report(later).json["new"] == 1


def test_assert_clean_shows_the_text_report(faulty: str) -> None:
    assert siren.assert_clean(faulty, mcpu="gfx90a").summary.instructions == 3
    with pytest.raises(AssertionError, match=r"(?s)größer.*written here.*insert `s_nop 0`"):
        siren.assert_clean(faulty, mcpu="gfx942")
