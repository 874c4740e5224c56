"""edl as it is installed: by `cmake --install`, and from its Debian package."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from workspace import BUILD, CHECKOUT

NOBODY = 65534


def output_of(*command, **options):
    finished = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def scratch():
    """A folder that another user may enter, unlike pytest's."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def installed(scratch):
    output_of("cmake", "--install", BUILD, "--prefix", scratch / "prefix")
    return scratch / "prefix"


@pytest.fixture(scope="module")
def package(scratch):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", scratch / "package")
    (deb,) = (scratch / "package").glob("*.deb")
    return deb


@pytest.fixture(scope="module")
def unpacked(scratch, package):
    output_of("dpkg-deb", "--extract", package, scratch / "root")
    return scratch / "root/usr"


@pytest.mark.parametrize("way", ["installed", "unpacked"])
@pytest.mark.parametrize(("job", "data"), [("table", "churn.csv"), ("clicks", "clicks.tsv")])
def test_an_ordinary_user_runs_the_example_jobs(request, scratch, way, job, data):
    prefix = request.getfixturevalue(way)
    home = scratch / f"{way}-{job}"
    home.mkdir()
    options = {"cwd": home, "env": {"HOME": str(home), "PATH": f"{prefix}/bin"}}
    if os.geteuid() == 0:
        os.chown(home, NOBODY, NOBODY)
        options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    configs = prefix / "share/edl/configs"
    job_file = configs / f"{job}.toml"

    trained = json.loads(output_of("edl", "train", job_file, "--json", **options))
    evaluated = json.loads(output_of("edl", "evaluate", job_file, "--json", **options))
    predicted = output_of("edl", "predict", job_file, "--data", configs / "data" / data, **options)
    assert evaluated["metrics"] == trained["metrics"]
    assert trained["metrics"]["auc"] > 0.8
    assert len(predicted.splitlines()) > 1000


@pytest.mark.parametrize("way", ["installed", "unpacked"])
def test_parquet_is_read_with_the_installed_module(request, edl, way):
    prefix = request.getfixturevalue(way)
    pq.write_table(pa.table({"size": [1.5, 2.5] * 20, "label": [0, 1] * 20}), edl / "a.parquet")
    check = [prefix / "bin/edl", "check", "a.parquet", "--label", "label"]
    assert "parquet, 1 file" in output_of(*check, cwd=edl.folder, env=edl.environment)
    libraries = output_of("ldd", prefix / "lib/edl/edl_arrow.so")
    assert str(BUILD) not in libraries
    assert "/edl/arrow-" not in libraries
    has_own_arrow = any((prefix / "lib/edl").glob("libarrow.so*"))
    assert (prefix / "share/doc/edl/arrow/LICENSE.txt").exists() == has_own_arrow


def test_the_program_without_its_module_says_what_parquet_needs(edl, installed):
    (edl / "bin").mkdir()
    program = shutil.copy(installed / "bin/edl", edl / "bin")
    pq.write_table(pa.table({"size": [1.5], "label": [0]}), edl / "a.parquet")
    check = [program, "check", "a.parquet", "--label", "label"]
    refused = subprocess.run(check, capture_output=True, check=False, **edl.options)
    assert refused.returncode == 2
    assert "reading Parquet needs edl's Arrow module" in refused.stderr


def test_the_program_does_not_know_the_checkout(unpacked):
    assert f"{CHECKOUT}/".encode() not in (unpacked / "bin/edl").read_bytes()


def test_the_package_depends_on_every_library_that_the_program_needs(package, unpacked):
    depends = set(re.findall(r"[^\s,]+", output_of("dpkg-deb", "--field", package, "Depends")))
    needed = re.findall(r"NEEDED +(\S+)", output_of("objdump", "-p", unpacked / "bin/edl"))
    assert "libzmq.so.5" in needed
    for library in needed:
        owner = output_of("dpkg", "--search", f"*/x86_64-linux-gnu/{library}").split(": ")[0]
        names = output_of("dpkg-query", "--show", "--showformat=${Package} ${Provides}", owner)
        assert depends & set(re.findall(r"lib[^\s,]+|zlib1g", names)), library


def test_a_plug_in_builds_against_the_package(edl, unpacked):
    example = unpacked / "share/edl/examples/plugin"
    output_of(
        "cmake", "-GNinja", "-S", example, "-B", edl / "zoo", f"-DCMAKE_PREFIX_PATH={unpacked}"
    )
    output_of("cmake", "--build", edl / "zoo")
    assert edl.result(f"train {example}/job.toml --set model.zoo=zoo")["status"] == "finished"


def test_the_man_page_has_every_command_with_its_options_and_example(edl, installed):
    page = installed / "share/man/man1/edl.1.gz"
    wide = {**os.environ, "MANWIDTH": "500", "LC_ALL": "C.UTF-8"}
    shown = subprocess.run(
        ["man", "--warnings", page], capture_output=True, text=True, env=wide, check=True
    )
    assert shown.stderr == ""
    commands = re.findall(r"^  (\w+)  ", edl.run("--help").stdout, re.MULTILINE)
    assert {"train", "report", "completion"} <= set(commands)
    for command in commands:
        own_help = edl.run(f"{command} --help").stdout
        assert own_help.split("Example:")[1].strip() in shown.stdout
        for option in set(re.findall(r"--[a-z-]+", own_help)) - {"--help"}:
            assert option in shown.stdout


def offers_of_bash(share, line):
    words = " ".join(f"'{word}'" for word in line.split(" "))
    script = f"""source {share}/bash-completion/completions/edl
        COMP_WORDS=({words}) COMP_CWORD={line.count(" ")}; _edl; echo "${{COMPREPLY[@]}}" """
    return output_of("bash", "-c", script).split()


def offers_of_fish(share, line):
    script = f"source {share}/fish/vendor_completions.d/edl.fish; complete -C '{line}'"
    offers = output_of("fish", "--no-config", "-c", script, cwd=share).splitlines()
    return [offer.split("\t")[0] for offer in offers]


def offers_of_zsh(share, line):
    """Types into a real line editor. With one match, that completes the word."""
    start = f"fpath+=({share}/zsh/vendor-completions); autoload compinit; compinit -u -D"
    script = f"""zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell '{start}; edl() {{ print -r -- "<$@[-1]>" | tr "<>" "[]" }}'
        zpty -w shell $'{line}\\t'
        zpty -w shell exit
        zpty -r shell"""
    typed = output_of("zsh", "-f", "-c", script, cwd=share, timeout=120)
    return re.findall(r"\[([a-z-]+)\]", typed)


@pytest.mark.parametrize("offers_of", [offers_of_bash, offers_of_zsh, offers_of_fish])
def test_shells_complete_commands_and_options(installed, offers_of):
    share = installed / "share"
    assert offers_of(share, "edl tr") == ["train"]
    assert offers_of(share, "edl checkpoint ver") == ["verify"]
    assert offers_of(share, "edl train job.toml --resu") == ["--resume"]
    assert offers_of(share, "edl checkpoint inspect --bes") == ["--best"]
    assert offers_of(share, "edl completion z") == ["zsh"]
