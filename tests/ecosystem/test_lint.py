"""The lint of includes, on small made-up checkouts."""

import importlib
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]


@pytest.fixture
def passes(tmp_path, monkeypatch):
    """Lints a checkout of these headers, each given with the headers that it includes."""
    monkeypatch.syspath_prepend(CHECKOUT / "scripts/linting")
    includes = importlib.import_module("includes")
    monkeypatch.chdir(tmp_path)

    def lint(headers):
        for name, included in headers.items():
            file = Path(name)
            file.parent.mkdir(parents=True, exist_ok=True)
            lines = [f"// {file.parent}: a folder.", *(f'#include "{h}"' for h in included)]
            file.write_text("\n".join(lines))
        return includes.check([Path(name) for name in headers])

    lint.main_headers = includes.MAIN_HEADERS
    return lint


def test_any_two_folders_that_include_each_other_fail(passes):
    headers = [*passes.main_headers, "tests/sim/world.h", "tests/support/mistake.h"]
    for place, first in enumerate(headers):
        for second in headers[place + 1 :]:
            assert passes({first: [], second: []})
            assert not passes({first: [second], second: [first]}), (first, second)


def test_a_folder_may_include_one_below_it_but_not_one_above(passes):
    assert passes({"core/layers/layers.h": ["core/graph/graph.h"], "core/graph/graph.h": []})
    assert not passes({"core/layers/layers.h": [], "core/graph/graph.h": ["core/layers/layers.h"]})


def test_a_role_may_not_include_another(passes):
    assert not passes({"core/master/master.h": ["core/worker/worker.h"]})


def test_a_new_folder_needs_a_level(passes):
    assert not passes({"core/graph/passes/fusion.h": []})
