"""The report, as headless Chromium shows it."""

import csv
import json
import random
import shutil

import numpy as np
import pytest
from selenium import webdriver
from workspace import CHECKOUT, wait_until

HOSTILE = ["<script>", "</script><script>document.title='run'</script>", '"><img src=x>&amp;']


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "no-proxy-server"):
        options.add_argument("--" + flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.ignore_local_proxy_environment_variables()
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        yield driver


def show(browser, edl, runs):
    edl.result(f"report {runs} --output report.html")
    browser.get((edl / "report.html").as_uri())


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def texts(browser, selector):
    return [element.text for element in find(browser, selector)]


def curves(browser, title):
    return find(browser, f'svg[aria-label^="{title}"] .curve')


def job_with_classes(edl, classes):
    draw = random.Random(0)
    picks = [draw.randrange(len(classes)) for _ in range(600)]
    edl.write_table("data.csv", [{"x": draw.gauss(i, 0.6), "label": classes[i]} for i in picks])
    return 'model.def = "mlp"\ndata = { train = "data.csv", validation = "data.csv" }\n'


def overfitting_job(edl):
    """Few records with much noise, so that the best checkpoint comes well before the last."""
    draw = random.Random(0)
    for name, count in (("train.csv", 40), ("data.csv", 400)):
        rows = [{f"x{i}": draw.gauss(0, 1) for i in range(8)} for _ in range(count)]
        labels = [500 + 20 * row["x0"] + draw.gauss(0, 20) for row in rows]
        extras = [{"w": draw.choice([1, 5]), "label": label} for label in labels]
        edl.write_table(name, [row | extra for row, extra in zip(rows, extras, strict=True)])
    return """model.def = "mlp"
data = { train = "train.csv", validation = "data.csv", weight = "w", task = "regression" }
train = { epochs = 200, minibatch_size = 8 }
evaluation.patience = 10
"""


def table(browser, selector):
    """The rows of a table, as lists of texts by the first line of their heading."""
    rows = [texts(row, "th, td") for row in find(browser, f"{selector} tbody tr")]
    return {row[0].split("\n")[0]: row[1:] for row in rows}


def cards(browser):
    return {card[0]: card[1:] for card in map(str.splitlines, texts(browser, ".scores div"))}


def centre(element):
    return element.get_dom_attribute("cx"), element.get_dom_attribute("cy")


def predictions(edl):
    """Each record's label, with its row of `edl predict`."""
    out = edl.run("predict --checkpoint run --data data.csv").stdout
    labels = [row["label"] for row in csv.DictReader((edl / "data.csv").read_text().splitlines())]
    return list(zip(labels, csv.DictReader(out.splitlines()), strict=True))


def test_a_run_with_faults(edl, browser):
    job = 'name = "<b>"\n' + job_with_classes(edl, HOSTILE)
    with edl.training(job + "train.epochs = 1000000"):
        wait_until(lambda: edl.events("progress") and edl.events("checkpoint"))
        edl.kill("worker")
        wait_until(lambda: edl.events("fault"))
        edl.kill("server")
        wait_until(lambda: len(edl.events("fault")) == 2 and edl.events("rollback"))
        wait_until(lambda: any(event["generation"] > 1 for event in edl.events("progress")))
    show(browser, edl, "run")

    for title in ("Validation accuracy", "Records per second", "Live workers"):
        (curve,) = curves(browser, title)
        assert curve.rect["width"] > 5
    assert len(curves(browser, "Loss")) == 2
    assert texts(browser, ".timelines summary")[0].startswith("2 faults, 1 rollback")
    events = "\n".join(texts(browser, ".events td"))
    assert events.count("was killed by SIGKILL") == 2
    for words in ("worker ", "server 0", "went on from version"):
        assert words in events
    for kind in ("fault", "rollback", "checkpoint"):
        assert find(browser, f"svg .mark.{kind}")
    assert texts(browser, ".confusion tbody th") == sorted(HOSTILE)
    assert 'name = "<b>"' in find(browser, "pre")[0].get_attribute("textContent")
    assert not find(browser, "script, img, b, [src], [href]")
    assert browser.title == "edl: run"


def test_the_matrix_counts_the_predictions(edl, browser):
    edl.train(job_with_classes(edl, "abc") + "train.epochs = 5")
    show(browser, edl, "run")
    pairs = [(label, row["prediction"]) for label, row in predictions(edl)]
    expected = [str(pairs.count((truth, guess))) for truth in "abc" for guess in "abc"]
    assert texts(browser, ".confusion td") == expected
    assert not curves(browser, "ROC")
    for name, (precision, recall, _, records) in table(browser, ".classes").items():
        hits = pairs.count((name, name))
        assert int(records) == [truth for truth, _ in pairs].count(name)
        assert recall == f"{hits / int(records):.3f}"
        assert precision == f"{hits / [guess for _, guess in pairs].count(name):.3f}"
    confidence, right, share = np.transpose(edl.events("breakdown")[-1]["calibration"])
    accuracy = np.mean([truth == guess for truth, guess in pairs])
    assert right @ share == pytest.approx(accuracy, abs=0.001)
    assert len(find(browser, 'svg[aria-label="Calibration"] .dot')) == len(confidence) > 3


def test_the_page_opens_with_the_best_checkpoint_and_marks_it(edl, browser):
    trained = edl.train(overfitting_job(edl))
    assert trained["best_version"] < trained["model_version"]
    show(browser, edl, "run")

    versions = [event["version"] for event in edl.events("evaluation")]
    place = versions.index(trained["best_version"])
    assert cards(browser)["rmse"][0] == f"{trained['metrics']['rmse']:.4f}"
    for title in ("Loss", "Validation rmse"):
        (ring,) = find(browser, f'svg[aria-label="{title}"] .best')
        path = curves(browser, title)[-1].get_dom_attribute("d")
        assert tuple(path[1:].split("L")[place].split()) == centre(ring)
    assert find(browser, ".scores")[0].rect["y"] < find(browser, "svg")[0].rect["y"]
    assert find(browser, ".timelines")[0].rect["height"] < 50


def test_residuals_are_those_of_the_result_for_any_number_of_workers(edl, browser):
    job = overfitting_job(edl)
    best = edl.train(job + "cluster.workers = 1")["best_version"]
    edl.train(job + "cluster.workers = 3", "three")
    (event,) = [event for event in edl.events("breakdown") if event["version"] == best]
    others = map(json.loads, (edl / "three/metrics.jsonl").read_text().splitlines())
    (other,) = [line for line in others if (line["event"], line["version"]) == ("breakdown", best)]
    for field in ("residual_histogram", "residual_bands", "residual_sample"):
        assert event[field] == other[field]

    rows = csv.DictReader((edl / "data.csv").read_text().splitlines())
    weights = np.array([float(row["w"]) for row in rows])
    residuals = np.array([float(y) - float(row["prediction"]) for y, row in predictions(edl)])
    lows, _, shares = np.transpose(event["residual_histogram"])
    expected = np.histogram(residuals, [-np.inf, *lows[1:], np.inf], weights=weights)[0]
    assert shares == pytest.approx(expected / weights.sum(), abs=1e-4)

    show(browser, edl, "run")
    dots = find(browser, 'svg[aria-label="Label against prediction"] .dot title')
    assert len(dots) == len(event["residual_sample"])
    first = f"prediction {event['residual_sample'][0][0]:g}"
    assert dots[0].get_attribute("textContent").endswith(first)
    assert curves(browser, "Residuals by prediction")
    assert curves(browser, "Spread of the residuals")


def test_several_runs_are_compared(edl, browser):
    job = job_with_classes(edl, ["no", "yes"]) + "train.epochs = 3"
    first = edl.train(job)["metrics"]
    changes = 'name = "<b>"\noptimizer.learning_rate = 1e-5\nevaluation.patience = 9\n'
    second = edl.train(changes + job, "<i>other")["metrics"]
    show(browser, edl, "run '<i>other'")

    for title in ("Loss", "Validation auc", "ROC", "Precision and recall", "Calibration"):
        assert len({curve.value_of_css_property("stroke") for curve in curves(browser, title)}) == 2
    assert texts(browser, ".comparison thead th") == ["", "run", "<i>other"]
    rows = table(browser, ".comparison")
    assert rows["auc"] == [f"{first['auc']:.4f}", f"{second['auc']:.4f}"]
    winners = texts(browser, ".winner")
    assert winners[-1] == min(rows["loss"]) != max(rows["loss"])
    assert max(rows["auc"]) in winners
    assert min(rows["auc"]) not in winners
    assert texts(browser, ".setting th") == [
        "name",
        "optimizer.learning_rate",
        "evaluation.patience",
    ]
    assert rows["name"][1] == '"<b>"'
    assert rows["evaluation.patience"] == ["not set", "9"]
    assert not find(browser, "b")
    assert not any(texts(browser, "i"))

    recalls, precisions, _ = np.transpose(edl.events("breakdown")[-1]["precision_recall"])
    ranked = sorted(predictions(edl), key=lambda pair: -float(pair[1]["probability"]))
    hits = np.array([label == "yes" for label, _ in ranked])
    average = np.mean((np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits])
    assert np.diff(recalls, prepend=0) @ precisions == pytest.approx(average, abs=0.005)
    false_rates, true_rates = np.transpose(edl.events("breakdown")[-1]["roc"])
    assert np.trapezoid(true_rates, false_rates) == pytest.approx(first["auc"], abs=0.002)


def test_runs_on_other_validation_data_are_not_ranked(edl, browser):
    job = job_with_classes(edl, "ab") + "train.epochs = 1"
    edl.train(job)
    job_with_classes(edl, "ba")
    edl.train(job, "other")
    show(browser, edl, "run other")
    assert "validation data differs" in texts(browser, ".caution")[0]
    assert not find(browser, ".winner")


def test_a_run_without_validation_shows_its_training_loss(edl, browser):
    job = job_with_classes(edl, "ab").replace(', validation = "data.csv"', "")
    edl.train(job + "train.epochs = 2")
    show(browser, edl, "run")
    assert cards(browser) == {"training loss": [f"{edl.events('epoch')[-1]['loss']:.4f}"]}
    assert "no validation data" in texts(browser, ".result")[0]
    assert texts(browser, "h2") == ["Training", "Cluster", "Job"]


def test_a_failed_run_opens_with_its_error(edl, browser):
    job = overfitting_job(edl) + 'optimizer = { name = "sgd", learning_rate = 1e9 }'
    (edl / "job.toml").write_text(job)
    failed = json.loads(edl.run("train job.toml --run-dir run --json").stdout)
    show(browser, edl, "run")
    assert texts(browser, ".status") == ["failed"]
    assert texts(browser, ".error") == [failed["error"]["message"]]


def test_a_released_run_shows_what_it_recorded(edl, browser):
    shutil.copytree(CHECKOUT / "tests/e2e/released/early_stopped/runs/job/001", edl / "run")
    show(browser, edl, "run")
    assert "12 (best of 24)" in texts(browser, ".facts")[0]
    assert cards(browser)["accuracy"] == [f"{19 / 24:.4f}"]
    assert texts(browser, ".confusion td") == ["10", "3", "2", "9"]
    assert len(curves(browser, "ROC")) == 1


def test_a_narrow_window_needs_no_scrolling_sideways(edl, browser):
    edl.train(job_with_classes(edl, [f"class number {i}" for i in range(12)]) + "train.epochs = 1")
    size = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        for runs in ("run", "run run run run"):
            show(browser, edl, runs)
            assert find(browser, "html")[0].get_property("scrollWidth") <= size["width"]
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_score_stands_beside_the_constant_predictors(edl, browser):
    edl.train(job_with_classes(edl, "ab") + "train.epochs = 1")
    (event,) = edl.events("evaluation")
    event |= {"metrics": {"loss": 0.25, "<b>": 3}, "baseline": {"loss": 0.5}}
    (edl / "run/metrics.jsonl").write_text(json.dumps(event) + "\n")
    show(browser, edl, "run")
    assert cards(browser) == {"<b>": ["3.0000"], "loss": ["0.2500", "constant predictor 0.5000"]}
    show(browser, edl, "run run")
    assert texts(browser, ".comparison .baseline") == ["constant predictor 0.5000"]


def test_rolled_back_and_damaged_lines_are_left_out(edl, browser):
    edl.train(job_with_classes(edl, "ab"))
    lines = [
        {"event": "evaluation", "version": 1, "metrics": {"loss": 0.25}},
        {"event": "evaluation", "version": 2, "metrics": {"loss": 0.75}},
        {"event": "breakdown", "version": 1, "classes": ["a"], "confusion": [[1, 2]], "roc": []},
        {"event": "progress", "version": "1"},
        {"event": "rollback", "version": 1},
    ]
    text = "".join(json.dumps({**line, "seconds": 1}) + "\n" for line in lines)
    (edl / "run/metrics.jsonl").write_text(text + '{"event": "prog')
    assert "left out 3 damaged lines" in edl.run("report run").stderr
    show(browser, edl, "run")
    assert len(find(browser, 'svg[aria-label="Loss"] .dot')) == 1
    assert cards(browser) == {"loss": ["0.2500"]}


def test_a_folder_that_is_no_run_is_refused(edl):
    finished = edl.run("report nowhere --output report.html")
    assert finished.returncode == 2
    assert "nowhere" in finished.stderr
    assert not (edl / "report.html").exists()
