"""Checks that includes run downwards, and that the core stays apart from the outside world."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# The product's folders from the top down, each named by its main header. A folder may include only
# itself and those below it. The main header opens with "// FOLDER: " and says what it is for.
MAIN_HEADERS = (
    "cli/commands/commands.h",
    "cli/report/page.h",
    "cli/workspace/run_folder.h",
    "cli/terminal/console.h",
    "cli/serve/model_service.h",
    "transport/http/http_server.h",
    "transport/launch/cluster.h",
    "transport/kubernetes/pods.h",
    "transport/transport.h",
    "core/supervisor/supervisor.h",
    "core/master/master.h",
    "core/server/server.h",
    "core/worker/worker.h",
    "core/events/event_log.h",
    "core/runtime/role.h",
    "core/protocol/message.h",
    "core/predictor/predictor.h",
    "core/onnx/onnx_export.h",
    "core/job/job.h",
    "core/predictions/prediction_writer.h",
    "core/mirror/mirror.h",
    "core/checkpoint/catalog.h",
    "core/table/table_set.h",
    "core/metrics/metric_set.h",
    "core/optim/optimizer.h",
    "core/model/model.h",
    "core/zoo/zoo.h",
    "core/plugins/plugin_loader.h",
    "core/onnx_import/onnx_model.h",
    "core/layers/layers.h",
    "core/graph/graph.h",
    "core/ops/ops.h",
    "core/dataset/dataset.h",
    "core/import/import.h",
    "core/features/features.h",
    "core/store/store.h",
    "core/formats/format.h",
    "core/tensor/tensor.h",
    "core/schema/schema.h",
    "core/config/keys.h",
    "core/s3/s3.h",
    "core/arrow_module/status.h",
    "core/arrow/arrow.h",
    "core/base/error.h",
    "include/edl/plugin.h",
)
LEVELS = {Path(header).parent: level for level, header in enumerate(MAIN_HEADERS)}
# The level of the folders in USERS, which use the product. Nothing of the product may include them.
ABOVE_ALL = -1
USERS = ("tests", "scripts")
# Roles meet only in messages, so none includes another.
ROLES = {Path("core") / role for role in ("supervisor", "master", "server", "worker")}
INSTALLED = Path("include/edl")

OUTSIDE_WORLD = {
    "sockets": r"zmq.*|(sys/(socket|un|epoll|select)|poll|netdb|ifaddrs)\.h|(net|netinet|arpa)/.*",
    "clocks": r"ctime|time\.h|sys/(time|timerfd)\.h|absl/time/clock\.h",
    "terminals": r"iostream|termios\.h|sys/ioctl\.h|CLI/.*|spdlog/.*",
    "processes": r"csignal|signal\.h|spawn\.h|sys/(wait|prctl|signalfd)\.h",
}
# <chrono> has the core's durations and <unistd.h> its files, so their calls are named instead.
OUTSIDE_CALLS = {
    "clocks": r"_clock::now\b|\bsleep_(for|until)\(|\bclock_gettime\(",
    "processes": r"(?<![\w.>])(v?fork|exec[lv]p?e?|popen|system|kill)\(",
}
# The C library picks the code of these functions by the CPU.
# <random> builds its distributions on them.
LIBM_CALL = (
    r"(?:\bstd::|__builtin_|(?<![\w>])::)"
    r"(?:(?:exp(?:2|10|m1)?|log(?:2|10|1p)?|pow|a?(?:sin|cos|tan)h?|atan2|erfc?|[lt]gamma|cbrt|hypot)"
    r"[fl]?\b|\w+_distribution\b)"
)


def level_of(file: Path) -> int | None:
    if file.parts[0] in USERS or file.parent == Path("cli"):
        return ABOVE_ALL
    if file.parts[0] in ("examples", "edl"):  # They see only the installed headers.
        return LEVELS[INSTALLED]
    return LEVELS.get(file.parent)


def project_include_mistake(file: Path, header: Path) -> str | None:
    own, other = level_of(file), level_of(header)
    if other is None:
        is_generated = not (file.parent / header).exists()
        # Installed headers and examples are built away from the checkout.
        is_installed_sibling = own == LEVELS[INSTALLED] and ".." not in header.parts
        if is_generated or is_installed_sibling:
            return None
        return f"write `{header}` from the root of the checkout"
    if own is not None and other < own:
        return f"{file.parent} may not include `{header}`, which lies above it"
    if own != other and {file.parent, header.parent} <= ROLES:
        return f"{file.parent} may not include `{header}`, which belongs to another role"
    return None


def library_include_mistake(file: Path, header: str) -> str | None:
    for subject, pattern in OUTSIDE_WORLD.items():
        if file.is_relative_to("core") and re.fullmatch(pattern, header):
            return f"the core knows no {subject}, so it may not include <{header}>"
    return None


def line_mistake(file: Path, line: str) -> str | None:
    if match := re.match(r'\s*#\s*include\s*(["<])([^">]+)', line):
        bracket, header = match.groups()
        if bracket == '"' or level_of(Path(header)) is not None:
            return project_include_mistake(file, Path(header))
        return library_include_mistake(file, header)
    code = re.sub(r'"(\\.|[^"\\])*"|//.*', "", line)
    for subject, pattern in OUTSIDE_CALLS.items():
        if file.is_relative_to("core") and re.search(pattern, code):
            return f"the core knows no {subject}"
    if file.is_relative_to("core") and (call := re.search(LIBM_CALL, code)):
        return f"`{call[0]}` may round differently on another CPU, so use core/base/maths.h"
    return None


def mistakes_in(file: Path) -> Iterator[str]:
    if level_of(file) is None:
        yield f"{file}: error: its folder has no level in scripts/linting/includes.py"
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if mistake := line_mistake(file, line):
            yield f"{file}:{number}: error: {mistake}"


def types_defined_twice(files: Sequence[Path]) -> Iterator[str]:
    """Two types of one name compile, and then the linker silently mixes their functions."""
    homes: dict[tuple[str, str], Path] = {}
    for file in (file for file in files if file.suffix == ".h"):
        namespace = ""
        for line in file.read_text().splitlines():
            if opened := re.match(r"namespace ([\w:]+) \{", line):
                namespace = opened[1]
            elif defined := re.match(r"(?:class|struct|enum class) (\w+)( final)? [:{]", line):
                home = homes.setdefault((namespace, defined[1]), file)
                if home != file:
                    yield f"{file}: error: {home} defines `{defined[1]}` too"


def folder_cycles(files: Sequence[Path]) -> Iterator[str]:
    """Covers the folders of the tests too, which share one level."""
    folders = {file.parent for file in files}
    includes: dict[Path, set[Path]] = defaultdict(set)
    for file in files:
        headers = re.findall(r'^#include "(.*)"', file.read_text(), re.MULTILINE)
        includes[file.parent] |= ({Path(h).parent for h in headers} & folders) - {file.parent}
    try:
        TopologicalSorter(includes).prepare()
    except CycleError as cycle:
        yield f"error: these folders include each other: {', '.join(map(str, cycle.args[1][1:]))}"


def undescribed_folders(files: Sequence[Path]) -> Iterator[str]:
    folders = {file.parent for file in files}
    for header in map(Path, MAIN_HEADERS):
        opening = f"// {header.parent}: "
        if header.parent in folders and not header.read_text().startswith(opening):
            yield f"{header}: error: start it with `{opening}` and say what the folder is for"


def check(files: Sequence[Path]) -> bool:
    mistakes = [mistake for file in files for mistake in mistakes_in(file)]
    mistakes += types_defined_twice(files)
    mistakes += folder_cycles(files)
    mistakes += undescribed_folders(files)
    for mistake in mistakes:
        print(mistake, flush=True)
    return not mistakes
