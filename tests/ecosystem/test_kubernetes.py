"""Jobs in pods, on a real control plane, kubelet and containerd."""

import base64
import itertools
import json
import os
import re
import shlex
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from kubernetes_cluster import IMAGE, eventually, running_cluster
from kubernetes_jobs import SEAT, InClusterJob, PodJob

NAMESPACES = (f"test-{number}" for number in itertools.count())
# What a shell, YAML, JSON, a DNS label or Kubernetes's expansion of variables would each misread.
ODD_TEXT = "Né $(HOME) $$ 'a\" #: \U0001f600"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def new_job(cluster, tmp_path):
    jobs = []

    def make(kind=PodJob, folder=None):
        namespace = next(NAMESPACES)
        (path := tmp_path / (folder or namespace)).mkdir()
        jobs.append(kind(path, cluster, namespace))
        return jobs[-1]

    yield make
    for job in jobs:
        if isinstance(job, InClusterJob):
            print(job.kubectl("logs --selector=edl/role=supervisor --tail=40", check=False))
            job.kubectl("delete jobs --all --wait=false")


def evict(job, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{job.namespace}/pods/{pod}/eviction"
    job.kubectl(f"create --raw {path} --filename=-", text=json.dumps(eviction))


def exhaust_memory(job, pod, victim):
    """Has the kernel choose the process `victim` of the pod."""
    script = f"echo 1000 >/proc/{victim}/oom_score_adj; x=1; while :; do x=$x$x; done"
    job.kubectl(f"exec {pod} -- sh -c {shlex.quote(script)}", check=False)


def test_lost_pods_are_replaced_and_named_with_their_causes(new_job):
    job = new_job()
    job.write_template(limits="memory: 200Mi")
    with job.started("--workers 2 --servers 2"):
        job.await_training(workers=2, servers=2)

        job.kubectl(f"delete pod {(deleted := job.pods_of('worker')[0])} --wait=false")
        job.await_training(workers=2, servers=2, without=[deleted])
        assert job.causes() == ["was lost when its pod was deleted"]

        eventually(lambda: job.status()["unprotected"] == [])
        evict(job, evicted := job.pods_of("server")[1])
        job.await_training(workers=2, servers=2, without=[evicted])
        assert "its pod was evicted" in job.causes()[-1]
        eventually(lambda: job.status()["unprotected"] == [])
        job.kubectl(f"delete pod {(promoted := job.pods_of('server')[1])} --wait=false")
        job.await_training(workers=2, servers=2, without=[promoted])

        exhaust_memory(job, starved := job.pods_of("worker")[1], victim=1)
        job.await_training(workers=2, servers=2, without=[starved])
        assert job.causes()[-1] == "was lost when its pod was OOM-killed"

        # Under cgroup v1 the pod outlives its worker.
        worker = next(p for p in job.status()["processes"] if p["role"] == "worker")
        faults = len(job.causes())
        exhaust_memory(job, worker["host"], victim=worker["pid"])
        assert "OOM-killed" in eventually(lambda: job.causes()[faults:])[0]
        job.await_training(workers=2, servers=2)

        assert f"worker 0 on {deleted} was lost when its pod was deleted" in job.said()
        outcome = job.stop()
    assert outcome["steps_replayed"] == 0
    assert outcome["weights_digest"] == job.local_digest(outcome["model_version"])
    job.await_nothing_left()


def test_training_starts_with_the_pods_that_fit_and_scales(new_job):
    job = new_job()
    job.set_seats(2)
    job.write_template(limits=f"{SEAT}: 1")
    with job.started("--workers 2 --set cluster.replicas=0"):
        job.await_training(workers=1, servers=1)
        no_seat = f"Insufficient {SEAT}"
        eventually(lambda: no_seat in job.said())
        eventually(lambda: sum(no_seat in h.get("cause", "") for h in job.status()["hosts"]) == 1)

        job.set_seats(3)
        job.await_training(workers=2, servers=1)
        assert "1 more pod" in job.run("scale run --workers 3").stderr
        job.result("scale run --workers 1 --servers 2")
        job.await_training(workers=1, servers=2)
        job.result("scale run --servers 1")
        job.await_training(workers=1, servers=1)
        eventually(lambda: len(job.objects("pods --selector=edl/role=worker")) == 1)
        assert job.status()["steps_replayed"] == 0

        # The pending worker takes the seat of the lost server, and must give it back.
        job.run("scale run --workers 3")
        job.await_training(workers=2, servers=1)
        job.kubectl(f"delete pod {(server := job.pods_of('server')[0])} --wait=false")
        job.await_training(workers=2, servers=1, without=[server])

        # This is what the end of the owner does, after a long suspension or outage.
        job.result("scale run --workers 1")
        job.await_training(workers=1, servers=1)
        pods = job.pods_of("worker") + job.pods_of("server")
        job.kubectl("delete jobs --all --wait=false")
        job.await_training(workers=1, servers=1, without=pods)
        outcome = job.stop()
    assert outcome["weights_digest"] == job.local_digest(outcome["model_version"])
    job.await_nothing_left()


def test_under_all_reduce_a_lost_pod_costs_no_step(new_job):
    job = new_job()
    with job.started("--workers 2 --set cluster.strategy=allreduce"):
        job.await_training(workers=2, servers=0)
        for role in ("worker", "server"):  # The worker's shard goes on as a server.
            eventually(lambda: job.status()["unprotected"] == [])
            job.kubectl(f"delete pod {(deleted := job.pods_of(role)[0])} --wait=false")
            job.await_training(workers=2, servers=1, without=[deleted])
        outcome = job.stop()
    assert outcome["steps_replayed"] == 0
    assert outcome["weights_digest"] == job.local_digest(outcome["model_version"])


def test_training_and_scoring_run_in_pods_of_the_restricted_standard(new_job):
    job = new_job()
    job.kubectl(f"label namespace {job.namespace} pod-security.kubernetes.io/enforce=restricted")
    confined = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {"name": "any", "image": IMAGE, "securityContext": confined}
    pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container]}}
    (job / "pod.yaml").write_text(json.dumps(pod))
    (job / "job.toml").write_text(f"""
model.def = "linear"
data = {{train = "synthetic:512", validation = "synthetic:100"}}
train = {{minibatch_size = 16, grads_to_wait = 2, epochs = 2}}
[cluster]
launcher = "kubernetes"
worker_timeout_seconds = 60
kubernetes = {{namespace = "{job.namespace}", pod_template = "pod.yaml"}}
""")
    trained = job.result("train job.toml --run-dir run")
    assert trained["weights_digest"] == job.local_digest(trained["model_version"])
    assert (
        job.result("evaluate job.toml --checkpoint run --workers 2")["metrics"]
        == trained["metrics"]
    )
    job.await_nothing_left()


def test_a_replica_makes_room_keys_stay_in_the_secret_and_sigkill_leaves_nothing(new_job):
    job = new_job()
    job.set_seats(2)
    job.write_template(limits=f"{SEAT}: 1")
    with job.started("--workers 1") as edl:
        job.await_training(workers=1, servers=1)
        # The pending replica takes the seat of the only worker, and must give it back.
        eventually(lambda: "replica-0-0 is pending" in job.said())
        job.kubectl(f"delete pod {(worker := job.pods_of('worker')[0])} --wait=false")
        job.await_training(workers=1, servers=1, without=[worker])

        (secret,) = job.objects("secrets")
        (key,) = re.findall(rb"[0-9a-f]{64}", base64.b64decode(secret["data"]["connection"]))
        pod = job.pods_of("worker")[0]
        shown = json.dumps(job.objects("pods,jobs"), ensure_ascii=False) + job.said()
        assert key.decode() not in shown
        assert secret["data"]["connection"] not in shown
        script = (
            'while read -r name id _; do [ "$name" != Uid: ] || echo "$id"; done </proc/1/status'
        )
        assert job.kubectl(f"exec {pod} -- sh -c {shlex.quote(script)}") == "65532\n"
        edl.kill()
    job.await_nothing_left()


def test_a_pending_pod_goes_with_the_owner_when_the_launching_host_is_lost(new_job):
    job = new_job()
    job.write_template(spec="nodeSelector: {pool: absent}")

    def deadline():
        return [owner["spec"]["activeDeadlineSeconds"] for owner in job.objects("jobs")]

    with job.started() as edl:
        eventually(lambda: "is pending" in job.said() and "node affinity/selector" in job.said())
        eventually(lambda: deadline()[0] > 300)
        os.kill(edl.pid, signal.SIGSTOP)
        for child in Path(f"/proc/{edl.pid}/task/{edl.pid}/children").read_text().split():
            os.kill(int(child), signal.SIGKILL)
    assert job.objects("pods")
    # In place of five minutes' wait.
    (owner,) = job.objects("jobs")
    patch = '{"spec": {"activeDeadlineSeconds": 1}}'
    job.kubectl(f"patch job {owner['metadata']['name']} --patch='{patch}'")
    job.await_nothing_left()


def test_a_supervisor_in_the_cluster_resumes_from_its_volume(new_job):
    job = new_job(InClusterJob)
    (runs := job / "claimed").mkdir()
    runs.chmod(0o777)
    volume = {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": job.namespace},
        "spec": {
            "capacity": {"storage": "10Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": str(runs)},
        },
    }
    job.kubectl("create --filename=-", text=json.dumps(volume))
    job.run_folder = "/edl/runs/edl-job"
    job.apply("--workers 1")
    job.await_training(workers=1, servers=1)

    pods = job.pods_of("worker") + job.pods_of("server")
    job.kubectl(f"delete pod {job.supervisor()} --wait=false")
    job.await_training(workers=1, servers=1, without=pods)
    assert re.search(r"resuming .* at version [1-9]", job.stop())
    outcome = json.loads((runs / "edl-job/run.json").read_text())
    assert outcome["weights_digest"] == job.local_digest(outcome["model_version"])
    eventually(lambda: len(job.objects("pods,secrets,jobs")) == 2)  # The Job, and its last pod.


def test_a_killed_supervisor_resumes_from_a_mirror_and_odd_text_stays_text(new_job):
    job = new_job(InClusterJob, folder=ODD_TEXT.replace(":", ""))
    job.write_job(f"name = {json.dumps(ODD_TEXT, ensure_ascii=False)}\n")
    job.run_folder = f"/tmp/{ODD_TEXT}"
    options = (
        f"--workers 1 --set checkpoint.mirror=volume/mirror --run-dir {shlex.quote(job.run_folder)}"
    )
    job.apply(options)
    printed = {item["kind"]: item for item in job.result(f"kubernetes job.toml {options}")["items"]}
    assert "PersistentVolumeClaim" not in printed
    assert (
        job.objects(f"configmaps --field-selector=metadata.name={job.name}")[0]["data"]
        == printed["ConfigMap"]["data"]
    )
    job.await_training(workers=1, servers=1)
    eventually(lambda: list(job.volume.glob("mirror/**/manifest.json")))

    status = job.status()
    assert status["run_dir"] == job.run_folder
    master = next(p["pid"] for p in status["processes"] if p["role"] == "master")
    script = f"read -r _ _ _ parent _ </proc/{master}/stat; kill -9 $parent"
    job.kubectl(f"exec {job.supervisor()} -- sh -c {shlex.quote(script)}", check=False)
    job.await_training(workers=1, servers=1, without=[p["host"] for p in status["processes"]])
    log = job.stop()
    assert "going on from the mirror" in log
    steps = int(re.search(r"model version +([\d,]+)", log)[1].replace(",", ""))
    assert re.search(r"weights digest +(\w+)", log)[1] == job.local_digest(steps)
    eventually(lambda: not job.objects("secrets"), seconds=120)


def test_what_keeps_a_job_from_starting_is_named(new_job):
    """The cases run side by side, since most of their time is a wait."""
    cases = []

    def case(*words, options="", status=2):
        cases.append((job := new_job(), f"--workers 1 {options}", status, words))
        return job

    case("cannot get the image `localhost/absent:1`").write_job(image="localhost/absent:1")
    unpulled = case("cannot get the image `localhost:1/edl`", "cluster.kubernetes.image")
    unpulled.write_job(image="localhost:1/edl")
    unpulled.write_template(policy="Always")
    case("colours.csv", "pod_template").write_template(mounted=False)
    case("lacks a volume", "/absent").write_template(source="/absent")
    case("unknown field", "toleration").write_template(spec="toleration: []")
    case("cannot start", "$(HOME)/edl", options="--set 'cluster.edl_path=/$(HOME)/edl'")
    case("cannot reach the launching host", options="--set cluster.bind_address=127.0.0.1")
    # Long enough for a busy machine to make the pod and to learn why it is pending.
    timeout = "--set cluster.kubernetes.start_timeout_seconds=60"
    pending = case("start_timeout_seconds", "node affinity/selector", options=timeout, status=1)
    pending.write_template(spec="nodeSelector: {pool: absent}")

    other = case("another build", "scripts/image")
    other.program = shutil.copy(other.program, other / "edl")
    with other.program.open("ab") as program:
        program.write(b"\0")

    powerless = case("may not create pods, list pods", "create secrets", "edl kubernetes")
    powerless.kubectl("create serviceaccount powerless")
    config = json.loads(Path(powerless.environment["KUBECONFIG"]).read_text())
    config["users"][0]["user"]["token"] = powerless.kubectl("create token powerless").strip()
    (powerless / "kubeconfig").write_text(json.dumps(config))
    powerless.environment["KUBECONFIG"] = str(powerless / "kubeconfig")

    def train(job, options):
        began = time.monotonic()
        finished = job.run(f"train job.toml --run-dir run {options}")
        print(f"after {time.monotonic() - began:.0f} s: {finished.stderr}")
        return finished

    with ThreadPoolExecutor(max_workers=len(cases)) as pool:
        results = [pool.submit(train, job, options) for job, options, _, _ in cases]
    for (job, _, status, words), result in zip(cases, results, strict=True):
        finished = result.result()
        error = finished.stderr.partition("error: ")[2]
        assert finished.returncode == status, finished.stderr
        assert all(word in error for word in words), finished.stderr
        assert not (job / "run").exists()
        job.await_nothing_left()
