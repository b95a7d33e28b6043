"""The wheel in each kind of installation, and a program that fails."""

import importlib.metadata
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import siren
from siren import _program


def output(*command: str | Path, **environment: str) -> str:
    """Runs a command with nothing on PATH."""
    return subprocess.check_output(command, env={"PATH": "", "HOME": os.getcwd(), **environment}, text=True).strip()


@pytest.mark.parametrize("kind", ["venv", "user", "target"])
def test_an_installation_runs_its_own_program(kind: str, tmp_path: Path) -> None:
    home = tmp_path / "größe 大"
    venv.create(home, symlinks=True, system_site_packages=kind == "user")
    python = home / "bin" / "python"
    flags, environment, folder = {
        "venv": ([], {}, home),
        "user": (["--user"], {}, tmp_path / ".local"),
        "target": (["--target", "vendor"], {"PYTHONPATH": "vendor"}, tmp_path / "vendor"),
    }[kind]
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-index", "--no-compile"]
    output(*pip, *flags, os.environ["SIREN_WHEEL"])

    found = output(python, "-c", "import siren; print(siren.find_program())", **environment)
    assert Path(found) == folder / "bin" / "siren"
    assert output(python, "-m", "siren", "--version", **environment) == output(found, "--version")


def test_the_program_has_the_version_of_the_wheel() -> None:
    version = output(siren.find_program(), "--version").removeprefix("siren version v")
    assert version.replace("-", "").replace("rc.", "rc") == importlib.metadata.version("siren")


def test_the_wheel_has_its_types_and_licences() -> None:
    files = {file.name: file for file in importlib.metadata.files("siren")}
    assert {"py.typed", "LICENSE", "NOTICE"} <= files.keys()
    assert "github.com/spf13/cobra" in files["THIRD_PARTY_LICENSES"].read_text()


def test_the_module_passes_on_the_exit_code(faulty: str) -> None:
    done = subprocess.run([sys.executable, "-m", "siren", "check", "--mcpu=gfx942", "-"], input=faulty.encode())
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'panic: oh' >&2; exit 2", "crashed with status 2\npanic: oh"),
        ("kill -KILL $$", "crashed with status -9"),
        ("echo '{\"findings\": ['", "cannot read siren's report"),
        (None, "cannot run .*: Permission denied"),
    ],
)
def test_a_failure_is_never_a_clean_report(
    script: str | None, message: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    program = tmp_path / "broken"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o700 if script else 0o600)
    monkeypatch.setattr(_program, "find_program", lambda: program)
    with pytest.raises(siren.ProgramError, match=message):
        siren.check("s_endpgm", mcpu="gfx942")


def test_timeout() -> None:
    os.mkfifo("silent.s")
    with pytest.raises(siren.ProgramError, match=r"did not finish in 0\.05 s"):
        siren.check(Path("silent.s"), mcpu="gfx942", timeout=0.05)
