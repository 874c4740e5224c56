"""A job with a namespace and a volume of its own on the tests' cluster."""

import json
import shlex
import subprocess
from contextlib import contextmanager

from kubernetes_cluster import IMAGE, eventually
from workspace import BUILD, Workspace

JOB = """
[model]
def = "mlp"
params = "hidden=[8]"
[data]
train = "volume/colours.csv"
label = "colour"
ids = ["user"]
[train]
minibatch_size = 8
grads_to_wait = 2
epochs = 1000000
[checkpoint]
every_steps = 100
[cluster]
launcher = "kubernetes"
worker_timeout_seconds = 60
"""
SEAT = "example.com/seat"


class PodJob(Workspace):
    """`volume` is mounted in every pod, at the path that it has outside."""

    def __init__(self, folder, cluster, namespace):
        super().__init__(folder)
        self.cluster = cluster
        self.namespace = namespace
        self.program = BUILD / "edl"
        self.environment = {**cluster.environment, "EDL_CACHE_DIR": str(folder / "cache")}
        self.options["env"] = self.environment
        cluster.kubectl(f"create namespace {namespace}")

        self.volume = folder / "volume"
        self.volume.mkdir()
        self.volume.chmod(0o777)
        rows = [
            {"x": i * 37 % 101, "user": i % 23, "colour": "red" if i * 37 % 101 > 50 else "blue"}
            for i in range(4000)
        ]
        self.write_table("volume/colours.csv", rows)
        (self.volume / "colours.csv").chmod(0o644)
        self.write_job()
        self.write_template()

    def write_job(self, first_lines="", image=IMAGE):
        pods = f'image = "{image}"\nnamespace = "{self.namespace}"\npod_template = "pod.yaml"\n'
        (self / "job.toml").write_text(f"{first_lines}{JOB}[cluster.kubernetes]\n{pods}")

    def write_template(self, limits="", spec="", policy="Never", source=None, mounted=True):
        """The CPU limits keep a job that never ends from taking the whole machine."""
        path = json.dumps(str(self.volume), ensure_ascii=False)
        mounts = f"[{{name: data, mountPath: {path}}}]" if mounted else "[]"
        container = f"imagePullPolicy: {policy}, volumeMounts: {mounts}"
        # Only in a pod whose requests are its limits can a test choose the OOM killer's victim.
        requests = "" if "memory" in limits else "cpu: 10m"
        container += f", resources: {{limits: {{cpu: 200m, {limits}}}, requests: {{{requests}}}}}"
        (self / "pod.yaml").write_text(f"""
spec:
  {spec}
  containers:
  - {{name: server, {container}}}
  - {{name: worker, {container}}}
  - {{name: supervisor, imagePullPolicy: {policy}, volumeMounts: {mounts}}}
  volumes:
  - {{name: data, hostPath: {{path: {source or path}, type: Directory}}}}
""")

    def command(self, line):
        return [*self.cluster.inside, self.program, *shlex.split(line)]

    def run(self, line):
        return subprocess.run(self.command(line), capture_output=True, check=False, **self.options)

    def kubectl(self, line, **options):
        return self.cluster.kubectl(f"--namespace={self.namespace} {line}", **options)

    def objects(self, kinds):
        return json.loads(self.kubectl(f"get {kinds} --output=json"))["items"]

    def set_seats(self, count):
        """A resource of the node that pods can ask for. Raising it is what an autoscaler does."""
        seats = {SEAT: str(count)}
        patch = json.dumps({"status": {"capacity": seats, "allocatable": seats}})
        self.kubectl(f"patch node/node --subresource=status --type=merge --patch='{patch}'")

    @contextmanager
    def started(self, options=""):
        command = self.command(f"train job.toml --run-dir run --json {options}")
        with (
            (self / "stderr").open("w") as errors,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, **self.options) as edl,
        ):
            self.process = edl
            try:
                yield edl
            finally:
                edl.kill()
                print(self.said())

    def said(self):
        return (self / "stderr").read_text()

    def status(self):
        assert self.process.poll() is None, self.said()
        return json.loads(self.run("status run --json").stdout)

    def pods_of(self, role):
        return [p["host"] for p in self.status().get("processes", []) if p["role"] == role]

    def await_training(self, workers, servers, without=()):
        """Waits until steps are made by that many processes, none of them in the given pods."""
        versions = []

        def has_advanced():
            status = self.status()
            processes = [p for p in status.get("processes", []) if p["host"] not in without]
            roles = [process["role"] for process in processes]
            counts = (roles.count("worker"), roles.count("server"))
            if status.get("state") != "running" or counts != (workers, servers):
                versions.clear()
                return False
            versions.append(status["model_version"])
            return versions[-1] >= versions[0] + 20

        eventually(has_advanced)

    def causes(self):
        return [fault["cause"] for fault in self.status()["faults"]]

    def stop(self):
        self.result("stop run")
        outcome = json.loads(self.process.stdout.read())
        assert self.process.wait() == 0
        return outcome

    def local_digest(self, steps):
        assert steps > 0
        local = "--set cluster.launcher=local --set cluster.strategy=parameter_server"
        line = f"train job.toml {local} --set checkpoint.mirror= --set train.max_steps={steps}"
        outcome = self.result(f"{line} --set checkpoint.every_steps={steps} --workers 1")
        assert outcome["model_version"] == steps
        return outcome["weights_digest"]

    def await_nothing_left(self):
        # Less than the owner's term, at whose end everything goes in any case.
        eventually(lambda: not self.objects("pods,secrets,jobs"), seconds=200)


class InClusterJob(PodJob):
    """Its supervisor runs in a pod too."""

    run_folder = None

    def apply(self, options=""):
        manifests = self.run(f"kubernetes job.toml {options}")
        assert manifests.returncode == 0, manifests.stderr
        self.kubectl("apply --filename=-", text=manifests.stdout)
        self.name = self.objects("roles")[0]["metadata"]["name"]

    def supervisor(self):
        """The name of its running pod, or None."""
        running = "--selector=edl/role=supervisor --field-selector=status.phase=Running"
        pods = [p["metadata"] for p in self.objects(f"pods {running}")]
        return next((pod["name"] for pod in pods if "deletionTimestamp" not in pod), None)

    def status(self):
        if (pod := self.supervisor()) is None:
            return {}
        line = f"exec {pod} -- edl status {shlex.quote(self.run_folder)} --json"
        return json.loads(self.kubectl(line, check=False) or "{}")

    def stop(self):
        """Returns what the last supervisor printed."""
        pod = self.supervisor()
        self.kubectl(f"exec {pod} -- edl stop {shlex.quote(self.run_folder)}", check=False)
        self.kubectl(f"wait --for=condition=Complete job/{self.name} --timeout=300s")
        return self.kubectl(f"logs {pod}")
