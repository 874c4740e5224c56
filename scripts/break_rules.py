#!/usr/bin/env python3
"""Take each rule of tests/rules.toml out of a copy of the source, and see that a test fails.

The copy and its build lie in .cache/rules. Exits with 1 when a rule's removal fails no test.
"""

import argparse
import re
import shutil
import subprocess
import sys
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COPY = ROOT / ".cache" / "rules"
# Without a rule a job may never end, so a test fails at this many times its usual duration.
HANG_FACTOR = 4
LEAST_HANG_SECONDS = 30


@dataclass(frozen=True)
class Rule:
    says: str
    file: str
    code: str
    without: str
    test: str = "sim"


def read_rules() -> list[Rule]:
    tables = tomllib.loads((ROOT / "tests" / "rules.toml").read_text())["rule"]
    rules = [Rule(**table) for table in tables]
    for rule in rules:
        count = (ROOT / rule.file).read_text().count(rule.code)
        if count != 1:
            sys.exit(
                f"error: the code of the rule '{rule.says}' is in {rule.file} {count} times\n"
                "hint: make its entry in tests/rules.toml match the source again"
            )
    return rules


def output_of(*command: str | Path, folder: Path = COPY) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}{done.stderr}error: {command[0]} failed")
    return done.stdout


def update_copy() -> None:
    """Files that have not changed keep their times, so that they are not built again."""
    listed = output_of(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", folder=ROOT
    )
    names = {Path(name) for name in listed.split("\0") if (ROOT / name).is_file()}
    for name in names:
        target, content = COPY / name, (ROOT / name).read_bytes()
        if not target.exists() or target.read_bytes() != content:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
        shutil.copymode(ROOT / name, target)  # CMake runs some of the scripts.
    for source in COPY.rglob("*.cpp"):
        name = source.relative_to(COPY)
        if name not in names and name.parts[0] != "build":
            source.unlink()
    # A rule that is taken out may leave a variable unused.
    output_of("cmake", "--preset", "default", "-DEDL_WERROR=OFF")


def build(test: str) -> None:
    output_of("cmake", "--build", "build", "--target", f"test_{test}")


def first_failure(test: str, timeout: float | None = None) -> str | None:
    """Runs a test program, and names the case that fails."""
    program = [str(COPY / "build" / "tests" / f"test_{test}"), "--abort-after=1"]
    try:
        done = subprocess.run(
            program, cwd=COPY, capture_output=True, errors="replace", check=False, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        return f"test_{test} does not end"
    if done.returncode == 0:
        return None
    case = re.search(r"TEST CASE: +(.*)", done.stdout)
    return case[1] if case else f"test_{test} ends with status {done.returncode}"


def failure_without(rule: Rule, timeout: float) -> str | None:
    path = COPY / rule.file
    whole = path.read_text()
    path.write_text(whole.replace(rule.code, rule.without))
    try:
        build(rule.test)
        return first_failure(rule.test, timeout)
    finally:
        path.write_text(whole)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the rules that say one of these")
    parser.add_argument("--list", action="store_true", help="only check the entries and list them")
    options = parser.parse_args()
    rules = [
        rule
        for rule in read_rules()
        if not options.words or any(word in rule.says for word in options.words)
    ]
    if not rules:
        parser.error("no rule says that")
    if options.list:
        print("\n".join(rule.says for rule in rules))
        return 0

    update_copy()
    timeouts = {}
    for test in sorted({rule.test for rule in rules}):
        build(test)
        started = time.monotonic()
        if failure := first_failure(test):
            sys.exit(f"error: a test fails with every rule in place: {failure}")
        timeouts[test] = max(LEAST_HANG_SECONDS, HANG_FACTOR * (time.monotonic() - started))
    noticed = 0
    for rule in rules:
        failure = failure_without(rule, timeouts[rule.test])
        noticed += failure is not None
        print(f"{rule.says}\n    {f'fails: {failure}' if failure else 'UNNOTICED'}", flush=True)
    print(f"{noticed} of {len(rules)} rules make a test fail when they are taken out")
    return 0 if noticed == len(rules) else 1


if __name__ == "__main__":
    sys.exit(main())
