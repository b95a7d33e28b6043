"""Turns a source and keyword options into a command line."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypedDict

StrPath: TypeAlias = str | os.PathLike[str]
Buffer: TypeAlias = bytes | bytearray | memoryview
Source: TypeAlias = StrPath | Buffer


class InputOptions(TypedDict, total=False):
    """How to read the code. Each is the flag of the same name, and None leaves it out."""

    mcpu: str | Sequence[str] | None
    wave: int | None
    include: StrPath | Sequence[StrPath] | None
    define: Mapping[str, int] | None


class RuleOptions(InputOptions, total=False):
    """Which rules apply, and how the kernels are launched."""

    profile: Literal["default", "llvm22", "strict"] | None
    disable: str | Sequence[str] | None
    workgroup: int | Sequence[int] | None
    lds: int | None
    baseline: StrPath | None
    no_baseline: bool | None
    no_project: bool | None
    stdin_filename: StrPath | None


class CheckOptions(RuleOptions, total=False):
    """What a check reports."""

    surplus: bool | None


def flags(options: Mapping[str, object], known: Collection[str]) -> list[str]:
    for name in options:
        if name not in known:
            raise TypeError(f"unknown option {name!r}; the options are {', '.join(known)}")
    return [f"--{name.replace('_', '-')}={word}" for name, value in options.items() for word in _words(name, value)]


def _words(name: str, value: object) -> list[str]:
    """One word for each time that the flag is given."""
    match value:
        case None:
            return []
        case str() | os.PathLike():
            return [os.fsdecode(value)]
        case Mapping():
            return [f"{symbol}={int(n) if isinstance(n, bool) else n}" for symbol, n in value.items()]
        case Iterable():
            words = [word for item in value for word in _words(name, item)]
            return [",".join(words)] if name == "workgroup" else words
    return [str(value)]


@dataclass(frozen=True)
class Input:
    """A source as the program takes it: a path, or "-" and the bytes for standard input."""

    argument: str
    data: bytes = b""

    @classmethod
    def of(cls, source: Source) -> "Input":
        if isinstance(source, bytes | bytearray | memoryview):
            return cls("-", bytes(source))
        if isinstance(source, str) and not _is_path(source):
            return cls("-", source.encode(errors="surrogateescape"))
        if not isinstance(source, str | os.PathLike):
            raise TypeError(f"the source must be text, bytes or a path, not {type(source).__name__}")
        path = os.fsdecode(source)
        return cls("./-" if path == "-" else path)


def _is_path(text: str) -> bool:
    """A single word with a dot or a slash is no instruction, so a missing file is reported as one."""
    return "\n" not in text and (os.path.exists(text) or re.fullmatch(r"\S*[./\\]\S*", text) is not None)
