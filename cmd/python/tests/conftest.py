"""The tests run against the installed wheel: see .ci/python."""

from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "testdata" / "examples"


@pytest.fixture
def racy() -> str:
    """A whole kernel that lacks a barrier."""
    return (EXAMPLES / "reverse.s").read_text()


@pytest.fixture
def faulty() -> str:
    """Code that lacks one wait state on gfx942, before line 2."""
    return "v_exp_f32 v0, v1 ; größer → 大\nv_add_f32 v2, v0, v0\ns_endpgm\n"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
