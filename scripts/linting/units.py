"""Groups the sources into the units that clang-tidy reads.

Nearly all of clang-tidy's time goes on library headers. With the sources of a CMake target joined
into one unit, it walks those headers once per target instead of once per file.
"""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

BUILD = Path("build")


@dataclass(frozen=True)
class Unit:
    target: str
    compiler: str
    flags: tuple[str, ...]
    sources: tuple[Path, ...]  # Relative to the root of the checkout.
    in_build: bool = True

    def answers_to(self, name: str) -> bool:
        return self.target in (name, f"edl_{name}", f"test_{name}")


def flags_of(arguments: Sequence[str]) -> tuple[str, ...]:
    """A compile command without its compiler, its files, and the warnings that the build checks."""
    flags = []
    rest = iter(arguments[1:])
    for argument in rest:
        if argument in ("-o", "-c"):
            next(rest)
        elif not argument.startswith("-W"):
            flags.append(argument)
    return tuple(flags)


def files_in(compiled: Path) -> list[Path]:
    """The files that one compile command covers: CMake's batches only include others."""
    if compiled.parent.name != "Unity":
        return [compiled]
    return [Path(name) for name in re.findall(r'#include "(.*)"', compiled.read_text())]


def find_units(sources: Sequence[Path]) -> list[Unit]:
    """Units that cover all of `sources`, and none of the generated ones."""
    relative = {source.resolve(): source for source in sources}
    groups: dict[tuple[str, str, tuple[str, ...]], list[Path]] = defaultdict(list)
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        files = [file.resolve() for file in files_in(Path(entry["file"]))]
        ours = [relative[file] for file in files if file in relative]
        if not ours:
            continue
        arguments = shlex.split(entry["command"])
        output = Path(arguments[arguments.index("-o") + 1])
        target = next(part for part in output.parts if part.endswith(".dir")).removesuffix(".dir")
        groups[target, arguments[0], flags_of(arguments)].extend(ours)
    units = [Unit(*key, sources=tuple(sorted(group))) for key, group in groups.items()]

    # The rest are projects of their own, such as plug-ins, which see only the installed headers.
    built = {source for unit in units for source in unit.sources}
    flags = ("-std=c++20", f"-I{Path('include').resolve()}", f"-I{(BUILD / 'include').resolve()}")
    for source in sorted(set(sources) - built):
        units.append(Unit(source.parts[0], "c++", flags, (source,), in_build=False))
    return units
