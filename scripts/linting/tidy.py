"""Runs clang-tidy on units in parallel, and caches its findings by the content of all they read."""

import contextlib
import fcntl
import functools
import hashlib
import re
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from units import BUILD, Unit

CLANG_TIDY = "clang-tidy-19"
CACHE_DAYS = 30
CLASH_HINT = (
    "hint: a target's sources are linted as one unit, so its file-local names must be distinct"
)


class ToolError(Exception):
    """A tool failed without a finding, so there is nothing to cache."""


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)


def without_root(text: str) -> str:
    return text.replace(f"{Path.cwd()}/", "").replace(str(Path.cwd()), ".")


@functools.cache
def content_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def generate_headers(units: Sequence[Unit]) -> None:
    """Builds what the units' targets generate, and nothing that they compile."""
    targets = {f"cmake_object_order_depends_target_{u.target}" for u in units if u.in_build}
    if targets and (result := run("ninja", "-C", BUILD, *targets)).returncode != 0:
        raise ToolError(result.stdout + result.stderr)


def write_joined(unit: Unit) -> Path:
    path = BUILD / "lint" / f"{unit.target}-{'-'.join(unit.sources[0].parts)}"
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f'#include "{source.resolve()}"\n' for source in unit.sources))
    return path


def cache_key(unit: Unit, joined: Path) -> str:
    """The same in every checkout with the same content, tools and libraries."""
    result = run(unit.compiler, *unit.flags, "-M", "-MT", "unit", joined)
    if result.returncode != 0:
        raise ToolError(result.stderr)
    _rule, _joined, *words = re.findall(r"(?:\\ |[^\s\\])+", result.stdout)
    inputs = [Path(word.replace("\\ ", " ")) for word in words]
    inputs += [Path(".clang-tidy"), Path(__file__)]
    lines = [run(CLANG_TIDY, "--version").stdout, *unit.flags]
    lines += [f"{path} {content_digest(path)}" for path in inputs]
    return hashlib.sha256(without_root("\n".join(lines)).encode()).hexdigest()


def findings_in(unit: Unit, joined: Path) -> str:
    flags = [*unit.flags, "-w"]
    result = run(CLANG_TIDY, "--quiet", "--config-file=.clang-tidy", joined, "--", *flags)
    if result.returncode not in (0, 1) or (result.returncode == 1 and not result.stdout):
        raise ToolError(f"{CLANG_TIDY} ended with status {result.returncode}\n{result.stderr}")
    return without_root(result.stdout).replace(",-warnings-as-errors]", "]")


def lint_unit(unit: Unit, cache: Path) -> str:
    """The unit's findings, which are empty when it passes."""
    started = time.monotonic()
    joined = write_joined(unit)
    try:
        entry = cache / cache_key(unit, joined)
        with entry.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Another checkout may be at work on the same unit.
            if not entry.exists():
                entry.with_suffix(".new").write_text(findings_in(unit, joined))
                entry.with_suffix(".new").rename(entry)
                print(f"clang-tidy: {unit.target}: {time.monotonic() - started:.0f} s", flush=True)
        entry.touch()
        return entry.read_text()
    except ToolError as error:
        return f"error: cannot lint {unit.target}: {without_root(str(error))}\n"


def drop_old_entries(cache: Path) -> None:
    for entry in cache.iterdir():
        with contextlib.suppress(FileNotFoundError):
            if entry.stat().st_mtime < time.time() - CACHE_DAYS * 24 * 3600:
                entry.unlink()


def check(units: Sequence[Unit], jobs: int, cache: Path) -> bool:
    cache.mkdir(parents=True, exist_ok=True)
    drop_old_entries(cache)
    try:
        generate_headers(units)
    except ToolError as error:
        print(error)
        return False

    largest_first = sorted(units, key=lambda unit: len(unit.sources), reverse=True)
    with ThreadPoolExecutor(jobs) as pool:
        reports = list(pool.map(lambda unit: lint_unit(unit, cache), largest_first))

    # A finding in a header comes from every unit that includes it, and is shown once.
    findings: dict[str, str] = {}
    for report in reports:
        for finding in re.split(r"^(?=\S+:\d+:\d+: error: )", report, flags=re.MULTILINE):
            findings.setdefault(finding.partition("\n")[0], finding)
    text = "".join(findings.values())
    print(text, end="")
    if re.search(r"error: (redefinition of|.* is ambiguous)", text):
        print(CLASH_HINT)
    return not text
