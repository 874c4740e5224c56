"""Runs the tutorial's own blocks, in order."""

import json
import re
import subprocess

from workspace import CHECKOUT


def test_the_tutorial_serves_what_edl_predicts(edl):
    text = (CHECKOUT / "docs/tutorial.md").read_text()
    *steps, serving, asking = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)

    def run(script):
        return subprocess.check_output(["bash", "-euo", "pipefail", "-c", script], **edl.options)

    run("".join(steps).replace("/usr/share/edl", str(CHECKOUT)))
    command = serving.replace("8080", "0").split()  # Any free port.
    with subprocess.Popen(command, stdout=subprocess.PIPE, **edl.options) as server:
        try:
            port = server.stdout.readline().strip().rpartition(":")[2]
            edl.environment["no_proxy"] = "*"
            answer = json.loads(run(asking.replace("8080", port)), parse_float=str)
        finally:
            server.kill()

    names, values = (line.split(",") for line in (edl / "predictions.csv").read_text().split())
    assert answer["predictions"] == [dict(zip(names, values, strict=True))]
    assert "Validation auc" in (edl / "report.html").read_text()
