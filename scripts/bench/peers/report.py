"""The figures as Markdown tables."""

from collections.abc import Mapping, Sequence
from statistics import median

from measure import Figures
from workloads import WORKLOADS

Runs = Mapping[str, Sequence[Figures]]  # By contender.


def median_speed(runs: Sequence[Figures]) -> float:
    return median(run.records_per_second for run in runs)


def speed_text(speed: float) -> str:
    return f"{speed:,.0f}" if speed >= 100 else f"{speed:.2f}"


def row_of(name: str, contender: str, runs: Runs, task: str, peak: float) -> dict[str, str]:
    own, workload = runs[contender], WORKLOADS[name]
    speeds = [run.records_per_second for run in own]
    has_ratio = "edl" in runs and contender != "edl"
    flops = workload.training_flops if task == "train" else 2 * workload.multiply_adds
    row = {
        "Workload": name,
        "Contender": contender,
        "Records/s": speed_text(median(speeds)),
        "Spread": f"{(max(speeds) - min(speeds)) / median(speeds):.0%}",
        "edl ÷ this": f"{median_speed(runs['edl']) / median(speeds):.2f}" if has_ratio else "",
        "Of peak": f"{median(speeds) * flops / peak:.0%}",
    }
    if task == "train":
        row["Final loss"] = f"{median(run.final_loss or 0 for run in own):.3f}"
        row["First step"] = f"{median(run.first_step_seconds or 0 for run in own):.2f} s"
        row["Peak PSS"] = f"{own[0].peak_bytes / 1e6:,.0f} MB" if own[0].peak_bytes else ""
    return row


def table(results: Mapping[str, Runs], task: str, peak: float) -> str:
    rows = [row_of(name, who, runs, task, peak) for name, runs in results.items() for who in runs]
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def verdicts(results: Mapping[str, Runs]) -> list[str]:
    """Compares edl with its fastest float32 peer, and in bfloat16 with its fastest peer of all."""
    lines = []
    for workload, runs in results.items():
        peers = {who: median_speed(own) for who, own in runs.items() if not who.startswith("edl")}
        in_float32 = [who for who in peers if "bfloat16" not in who]
        for edl, rivals in ("edl", in_float32), ("edl, bfloat16", list(peers)):
            if edl in runs and rivals:
                best = max(rivals, key=peers.__getitem__)
                ratio = median_speed(runs[edl]) / peers[best]
                lines.append(f"{workload}: {edl} runs at {ratio:.2f} times the speed of {best}")
    return lines
