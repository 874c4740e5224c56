"""Load from wrk, at full speed or at a chosen rate."""

import json
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Measured:
    """What wrk saw. A failure is a lost connection, a timeout or an error's status."""

    requests: int
    seconds: float
    p50_ms: float
    p99_ms: float
    failures: int

    @property
    def rate(self) -> float:
        """Requests a second."""
        return self.requests / self.seconds


@dataclass
class Load:
    """Posts the lines of `bodies` in turn. Each connection pauses for `pause_ms` on average."""

    url: str
    bodies: Path
    pause_ms: float = 0
    connections: int = 64

    def start(self, seconds: int, answers: Path | None = None) -> subprocess.Popen[str]:
        """Start wrk, which writes each distinct answer to `answers` when it ends."""
        script = Path(__file__).with_name("load.lua")
        command = ["wrk", "-t1", f"-c{self.connections}", f"-d{seconds}", "-s", str(script)]
        command += [self.url, "--", str(self.bodies), str(self.pause_ms)]
        command += [str(answers)] if answers else []
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def run(self, seconds: int) -> Measured:
        """Measure for `seconds`."""
        return result_of(self.start(seconds))

    def narrow(self, rate: float) -> None:
        """Find the fewest connections that reach `rate` with no pauses."""
        most, self.connections = self.connections, 1
        while self.connections < most and self.run(1).rate < 1.04 * rate:
            self.connections += 1 + self.connections // 4

    def pace(self, rate: float) -> None:
        """Find the pause that gives a little over `rate`. wrk has no option for a rate.

        Its timers count whole milliseconds, so the requests of each millisecond come in one burst.
        """
        self.pause_ms = 1000 * self.connections / rate
        for _ in range(3):
            excess_ms = 1000 * self.connections * (1 / self.run(1).rate - 1 / (1.04 * rate))
            self.pause_ms = max(0.01, self.pause_ms - excess_ms)


def result_of(wrk: subprocess.Popen[str], *, stop: bool = False) -> Measured:
    """Wait for wrk to end, or with `stop` end it now."""
    if stop:
        wrk.send_signal(signal.SIGINT)
    return Measured(**json.loads(wrk.communicate()[0].splitlines()[-1]))
