"""A real Kubernetes cluster of one node, in namespaces of its own, and edl's commands inside it."""

import hashlib
import io
import json
import os
import shlex
import shutil
import subprocess
import tarfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from workspace import BUILD, CHECKOUT

IMAGE = "localhost/edl:test"
NO_MICROMAMBA = 77
HERE = Path(__file__).parent


def eventually(condition, seconds=300):
    """Polls slowly, since each question starts a program."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return found


def kubernetes_programs():
    found = subprocess.run(
        [HERE / "kubernetes_programs"], stdout=subprocess.PIPE, text=True, check=False
    )
    if found.returncode == NO_MICROMAMBA and os.environ.get("CI") != "true":
        pytest.skip("Kubernetes comes from conda-forge, and micromamba is missing")
    assert found.returncode == 0, "Kubernetes cannot be installed without micromamba"
    return Path(found.stdout.strip())


def write_pause_image(image, output):
    """The image that holds each pod's namespaces. It shares the layer of edl's, and only sleeps."""
    with tarfile.open(image) as source, tarfile.open(output, "w") as archive:

        def read(blob):
            return json.load(source.extractfile("blobs/" + blob["digest"].replace(":", "/")))

        def add(name, value):
            entry = tarfile.TarInfo(name)
            entry.size = len(content := json.dumps(value).encode())
            archive.addfile(entry, io.BytesIO(content))

        def replace(blob, value):
            content = json.dumps(value).encode()
            digest = hashlib.sha256(content).hexdigest()
            add(f"blobs/sha256/{digest}", value)
            blob.update(digest=f"sha256:{digest}", size=len(content))

        index = json.load(source.extractfile("index.json"))
        manifest = read(entry := index["manifests"][0])
        config = read(manifest["config"])
        config["config"]["Entrypoint"] = ["sleep", "infinity"]
        replace(manifest["config"], config)
        replace(entry, manifest)
        entry["annotations"] = {"io.containerd.image.name": "localhost/pause:test"}
        add("index.json", index)
        add("oci-layout", {"imageLayoutVersion": "1.0.0"})


class Cluster:
    def __init__(self, folder, programs):
        self.folder = folder
        self.programs = programs
        pid = (folder / "rig.pid").read_text().strip()
        self.inside = ["nsenter", f"--net=/proc/{pid}/ns/net"]
        # None of the user's settings or proxies, and no cluster but this one.
        self.environment = {
            "PATH": f"{programs}:/usr/bin:/bin",
            "HOME": str(folder),
            "KUBECONFIG": str(folder / "admin.conf"),
        }

    def kubectl(self, line, text=None, check=True):
        command = [*self.inside, "kubectl", *shlex.split(line)]
        finished = subprocess.run(
            command, input=text, env=self.environment, capture_output=True, text=True, check=False
        )
        assert finished.returncode == 0 or not check, finished.stderr
        return finished.stdout


@contextmanager
def running_cluster(folder):
    if os.geteuid() != 0:
        pytest.skip("a Kubernetes node needs root")
    if not shutil.which("containerd"):
        pytest.skip(
            "containerd is missing; `scripts/test` installs it where namespaces are allowed"
        )
    programs = kubernetes_programs()
    images = [folder / "edl.tar", folder / "pause.tar"]
    options = ["--build", BUILD, "--kubectl", programs / "kubectl", "--tag", IMAGE]
    subprocess.run([CHECKOUT / "scripts/image", *options, "--output", images[0]], check=True)
    write_pause_image(*images)

    # The rig is no child of the tests, so that it can still clean up when their tree is killed.
    command = ["setsid", "--fork", HERE / "kubernetes_rig", folder, programs, *images]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env={"PATH": "/usr/bin:/bin"}, **pipes) as rig:
        try:
            answer = rig.stdout.readline().strip()
            images[0].unlink()
            if answer.startswith("refused: "):
                pytest.skip(f"this machine refuses {answer.removeprefix('refused: ')}")
            assert answer == "ready"
            yield Cluster(folder, programs)
        finally:
            rig.stdin.close()
            rig.stdout.read()
