"""Reports as a browser shows them: their numbers, their honesty, and users' text as text."""

import csv
import io
import json
import re
import subprocess

import numpy as np
import pytest

from core.learners import LEARNERS
from service.store.database import Database
from service.store.tables import ModelRow
from tests.service.browser import watched_page
from tests.service.support import SLOW, noisy_csv, refused

pytestmark = pytest.mark.parametrize("server", ["sqlite"], indirect=True, scope="session")

SCRIPT, PICTURE = "<script>alert(1)</script>", '</style><img src=x onerror="f()">'
AGE, LONG = "גיל הלקוח", "W" * 300
LABELS = [SCRIPT, "$a^2$ {{ 7 * 7 }}", 'it\'s "so" &amp;', "解約した顧客", "עזב", LONG]
ELEMENTS = """html head meta link title style body header main footer section figure figcaption div
p h1 h2 h3 h4 ul li dl dt dd pre code b small span bdi wbr table thead tbody tr th td svg g line
text polyline circle rect"""
OVERFLOWING = """() => [...document.querySelectorAll('body *:not(.scroll *)')].filter(element => {
    const box = element.getBoundingClientRect();
    return box.width && (box.left < 0 || box.right > document.documentElement.clientWidth + 0.5)
}).map(element => element.outerHTML.slice(0, 200))"""


def csv_of(columns):
    file = io.StringIO()
    csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return file.getvalue().encode()


@pytest.fixture(scope="module")
def page(server):
    with watched_page(server) as watched:
        yield watched


@pytest.fixture(scope="module")
def table(server):
    """`yes` and `size` follow `a` and `b`; `coin` follows nothing; `refund` gives `yes` away."""
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 300)).round(2)
    yes = 2 * a + b + rng.normal(size=300) > 1
    columns = {"a": a, "b": b, "c": c, "yes": np.where(yes, "yes", "no"), "refund": 5 * yes}
    size = (100 + 20 * a + 5 * b + rng.normal(size=300)).round(1)
    return server.upload(csv_of(columns | {"size": size, "coin": rng.choice(["h", "t"], 300)}))


def fit(server, table, target="yes", algorithm="c45", features="abc", settings=(), **body):
    learner = {"algorithm": algorithm, **dict(settings)}
    return server.train(table, target=target, features=list(features), learner=learner, **body)


def finished(server, kind, **body):
    job = server.http.post(f"/v1/jobs/{kind}?wait=300", json=body).json()
    assert job["status"] == "succeeded", job
    return job


def opened(page, server, thing):
    """Open a report, and check what holds for all: alone, quiet, in our markup, within the page."""
    kind = "models" if thing["id"].startswith("mdl_") else "jobs"
    url = f"{server.url}/v1/{kind}/{thing['id']}/report"
    page.asked.clear()
    response = page.goto(url)
    assert response.ok, response.text()
    for width in (340, 720, 1100):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(OVERFLOWING) == [], width
    elements = page.evaluate("[...document.querySelectorAll('*')].map(each => each.localName)")
    assert set(elements) <= set(ELEMENTS.split())
    assert (page.asked, page.errors) == ([url], [])
    assert len(response.body()) < 100_000
    return response


def figure(page, title):
    return page.locator("figure", has=page.locator("h3", has_text=title))


def rows(page, title):
    return figure(page, title).evaluate(
        "it => [...it.querySelectorAll('tbody tr')].map(tr => [...tr.cells].map(c => c.innerText))"
    )


def numbers(text):
    found = re.findall(r"(-?[\d,]*\.?\d+(?:e[-+]\d+)?)(%?)", text)
    return [float(digits.replace(",", "")) / (100 if share else 1) for digits, share in found]


def read_off(page, title, line=0):
    """A line's points as a reader takes them: from where they lie between the labelled ticks."""
    ticks, points = figure(page, title).evaluate(
        """(it, line) => {
        const drawn = it.querySelectorAll('polyline')[line], ticks = {x: [], y: []};
        for (const label of drawn.closest('.frame').querySelectorAll('text')) {
            const side = label.matches('.y') ? 'y' : 'x';
            const box = label.previousElementSibling.getBoundingClientRect();
            ticks[side].push([box[side], label.textContent]);
        }
        const points = [...drawn.points].map(point => point.matrixTransform(drawn.getScreenCTM()));
        return [ticks, points.map(point => [point.x, point.y])]}""",
        line,
    )
    scales = (
        np.polyfit([at for at, _ in ticks[side]], [numbers(it)[0] for _, it in ticks[side]], 1)
        for side in "xy"
    )
    return [np.polyval(*pair) for pair in zip(scales, np.transpose(points), strict=True)]


def verdict(page):
    return page.locator(".verdict p").first.inner_text()


def test_a_classifiers_numbers_are_the_models(server, page, table):
    model = fit(server, table)
    opened(page, server, model)
    accuracy, guess = model["metrics"]["accuracy"], model["baseline"]["accuracy"]["value"]
    expected = [accuracy["value"], accuracy["low"], accuracy["high"], guess]
    assert verdict(page) == model["verdict"]
    assert numbers(verdict(page)) == pytest.approx([*expected, 5, 300], abs=5e-4)
    scores = rows(page, "Scores on rows")
    assert len(scores) == len(model["metrics"])
    assert numbers(" ".join(scores[0][1:])) == pytest.approx(expected, abs=5e-4)

    matrix = rows(page, "right and wrong")
    assert [row[0] for row in matrix] == model["classes"]
    assert [[numbers(cell)[0] for cell in row[1:]] for row in matrix] == model["confusion"]
    x, y = read_off(page, "(ROC)")
    assert x == pytest.approx(model["roc"]["false_positive_rate"], abs=0.01)
    assert y == pytest.approx(model["roc"]["true_positive_rate"], abs=0.01)
    assert read_off(page, "(lift)")[1][1:] == pytest.approx(model["lift"]["captured"], abs=0.01)
    recalls = [each["recall"] for each in model["thresholds"]]
    assert read_off(page, "(thresholds)")[1] == pytest.approx(recalls, abs=0.01)
    x, y = read_off(page, "follows each column")
    assert x == pytest.approx(model["dependence"][0]["values"], abs=0.02)
    assert y == pytest.approx(model["dependence"][0]["curves"][0]["means"], abs=0.01)

    first, second = (each["value"] for each in model["importance"][:2])
    assert [row[0] for row in rows(page, "that matter")][:2] == ["a", "b"]
    bars = [bar.bounding_box()["width"] for bar in figure(page, "matter").locator("rect").all()]
    assert bars[1] / bars[0] == pytest.approx(second / first, abs=0.01)

    structure = server.http.get(f"/v1/models/{model['id']}/structure").json()
    rule = max(structure["rules"], key=lambda each: each["weight"])
    premise, answer, weight, _ = rows(page, "as rules")[0]
    assert (f"if {premise} then yes = {answer}", float(weight)) == (rule["text"], rule["weight"])
    branches = [structure["nodes"][at]["when"]["text"] for at in structure["nodes"][0]["children"]]
    boxes = page.locator(".tree > li > ul > li > .node").all_inner_texts()
    assert [box.split("\n")[0] for box in boxes] == branches


def test_a_regressions_numbers_are_the_models(server, page, table):
    model = fit(server, table, "size", "linear")
    opened(page, server, model)
    rmse, guess = model["metrics"]["rmse"], model["baseline"]["rmse"]["value"]
    expected = [rmse["value"], rmse["low"], rmse["high"], guess, 5, 300]
    assert numbers(verdict(page)) == pytest.approx(expected, rel=0.005)
    x, y = read_off(page, "(residuals)")
    bands = model["residuals"]["by_prediction"]
    assert x == pytest.approx([each["predicted"] for each in bands], abs=0.3)
    assert y == pytest.approx([each["p50"] for each in bands], abs=0.03)
    found = {term: float(value) for term, value in rows(page, "coefficients")}
    assert found == pytest.approx({"(intercept)": 100, "a": 20, "b": 5, "c": 0}, abs=0.2)


@pytest.mark.parametrize("grades", [[-1, 2, 10], ["none", "Tier 2", "tier 10"]])
def test_a_matrix_has_its_classes_in_reading_order(server, page, grades):
    places = np.repeat([2, 0, 1], [30, 10, 20])
    dataset = server.upload(csv_of({"a": places, "y": np.array(grades)[places]}))
    opened(page, server, fit(server, dataset, "y", features="a"))
    matrix = rows(page, "right and wrong")
    assert [row[0] for row in matrix] == list(map(str, grades))
    assert [numbers(row[at])[0] for at, row in enumerate(matrix, 1)] == [10, 20, 30]
    assert figure(page, "right and wrong").locator("thead th").all_inner_texts()[1:] == list(
        map(str, grades)
    )


def test_a_dates_coefficient_is_for_one_day(server, page):
    days = np.random.default_rng(0).permutation(900)[:100]
    dataset = server.upload(csv_of({"day": np.datetime64("2020-01-01") + days, "y": days * 2.5}))
    opened(page, server, fit(server, dataset, "y", "linear", ["day"]))
    assert float(dict(rows(page, "coefficients"))["day"]) == pytest.approx(2.5, abs=0.01)


@pytest.mark.parametrize(
    ("algorithm", "settings", "title", "field"),
    [
        ("mlp", {}, "loss curve", "loss_curve"),
        ("adaboost", {"members": 9}, "Error by round", "training_errors"),
        ("gbdt", {"early_stopping": True}, "Error by round", "held_out"),
        ("svm", {"kernel": "poly", "degree": "auto"}, "Margin by degree", "search"),
        ("svm", {"sigma": "auto"}, "Error by sigma", "search"),
        ("svm", {"kernel": "linear"}, "coefficients", "coefficients"),
        ("mars", {}, "formula", "formula"),
        ("vote", {"learners": [{"algorithm": "c45"}, {"algorithm": "lda"}]}, "members", "weights"),
    ],
)
def test_each_learner_shows_what_it_learned(server, page, table, algorithm, settings, title, field):
    model = fit(server, table, "yes", algorithm, settings=settings, validation={"method": "none"})
    opened(page, server, model)
    assert verdict(page).startswith("This model is untested")
    learned = server.http.get(f"/v1/models/{model['id']}/structure").json()[field]
    if field == "formula":
        assert figure(page, title).locator("pre").inner_text() == learned
        return
    values = [list(each.values())[-1] if isinstance(each, dict) else each for each in learned]
    if field == "weights":
        values = [each / sum(learned) for each in learned]
    if figure(page, title).locator("polyline").count():
        assert read_off(page, title)[1] == pytest.approx(values, abs=0.005)
    else:
        shown = [numbers(row[-1])[0] for row in rows(page, title) if row[0] != "(intercept)"]
        assert shown == pytest.approx(values, rel=0.005)


@pytest.mark.parametrize("kind", LEARNERS, ids=lambda kind: kind().algorithm)
def test_every_learner_reports_on_each_of_its_tasks(server, table, kind):
    for task in kind.tasks:
        target = "size" if task == "regression" else "yes"
        model = fit(server, table, target, kind().algorithm, validation={"method": "none"})
        report = server.http.get(f"/v1/models/{model['id']}/report").raise_for_status()
        assert "What did it learn?" in report.text


def test_a_leak_or_no_skill_leads_the_verdict(server, page, table):
    for model, opening in (
        (fit(server, table, features=["a", "refund"]), "Do not trust this yet: “refund” gives"),
        (fit(server, table, "coin"), "No clear gain over guessing"),
    ):
        opened(page, server, model)
        assert verdict(page).startswith(opening)
        assert page.locator(".verdict.bad").count() == 1
        warnings = page.locator(".warnings li").all_inner_texts()
        assert warnings == [each["message"] for each in model["warnings"]]


def test_users_text_stays_text(server, page):
    rng = np.random.default_rng(0)
    age, spent = rng.integers(18, 80, 400), rng.normal(size=400).round(2)
    target, days = "<b>'y'</b> \u202e", np.datetime64("2024-01-01") + rng.integers(400, size=400)
    columns = {AGE: age, LONG: spent * 1e9, PICTURE: rng.choice(LABELS, 400), "$(day)": days}
    labels = np.array(LABELS)[np.digitize(age + 9 * spent, [25, 38, 50, 60, 72])]
    dataset = server.upload(csv_of(columns | {target: labels}), name="</title><i>&lt;.csv")
    for algorithm in ("lda", "mars", "tree"):
        model = fit(server, dataset, target, algorithm, columns)
        opened(page, server, model)
    text = page.inner_text("body")
    assert [
        each for each in (*LABELS[:-1], PICTURE, "</title><i>&lt;.csv") if each not in text
    ] == []
    assert "\u202e" not in text
    assert page.title().startswith("Predicting “<b>'y'</b>")

    # The right-to-left name does not pull the comparison to its left, where it would read as ">=".
    name, number = page.locator(".node", has_text=f"{AGE} <=").first.evaluate("""node => {
        const name = node.querySelector('bdi'), rest = document.createRange();
        rest.setStart(name.nextSibling, 1), rest.setEnd(name.nextSibling, 3);
        return [name.getBoundingClientRect().right, rest.getBoundingClientRect().left]}""")
    assert name <= number

    command = figure(page, "One row").locator("pre").inner_text()
    quiet = command.replace("curl", "curl --noproxy '*'", 1)
    answer = subprocess.run(quiet, shell=True, capture_output=True, check=True).stdout
    assert json.loads(answer) == server.predict(model, *model["example_request"]["rows"]).json()


def test_a_saved_copy_still_refuses_scripts(server, page, model):
    response = opened(page, server, model)
    assert "default-src 'none'" in response.headers["content-security-policy"]
    saved = response.text()
    page.goto("about:blank")
    page.set_content(saved.replace("</main>", "<script>document.title = 1</script>"))
    assert page.title().startswith("Predicting")
    assert page.evaluate("getComputedStyle(document.querySelector('.figures')).display") == "grid"
    assert ["Content Security Policy" in each for each in page.errors] == [True]
    page.errors.clear()


def test_a_large_model_gets_a_small_page(server, page):
    """`opened` bounds the size; the figures own up to what they leave out."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 600)).round(2), np.arange(600) % 100
    columns = {f"x{index}": line + y * (index < 2) for index, line in enumerate(x)}
    dataset = server.upload(csv_of(columns | {"y": [f"k{each}" for each in y]}))
    wide = fit(server, dataset, "y", "lda", columns, validation={"method": "holdout"})
    opened(page, server, wide)
    assert "the 20 chief terms, of 200. Shown: the 5 first sums, of 100." in page.inner_text("main")
    counts = np.array(wide["confusion"]) * (1 - np.eye(100))
    actual, answer, often = rows(page, "commonest mistakes")[0]
    at = wide["classes"].index
    assert numbers(often) == [counts[at(actual), at(answer)]] == [counts.max()]

    noise = dict(zip("abcy", rng.normal(size=(4, 6000)).round(9), strict=True))
    untested = {"settings": {"min_leaf": 1}, "validation": {"method": "none"}}
    deep = fit(server, server.upload(csv_of(noise)), "y", "tree", **untested)
    opened(page, server, deep)
    assert page.locator(".node").count() < 30
    assert "splits further" in page.inner_text(".tree")
    assert "rules that cover most rows, of 6,000." in page.inner_text("main")
    # Each leaf has one row, so a rule of more is not a leaf's, and must say so.
    for premise, _, count in rows(page, "as rules"):
        assert (int(count) > 1) == premise.endswith("the tree splits these rows further")


def test_a_model_stored_without_curves_still_reports(server, page, table):
    model, database = fit(server, table), Database(server.database_url)
    later = (
        "roc lift thresholds reliability residuals dependence calibration rule leaderboard search"
    )
    with database.write() as session:
        row = session.get(ModelRow, model["id"])
        row.card = {key: value for key, value in row.card.items() if key not in later.split()} | {
            "importance": [{"feature": "a", "value": 0.25}]
        }
    database.engine.dispose()
    opened(page, server, model)
    assert verdict(page) == model["verdict"]
    assert rows(page, "that matter") == [["a", "", "0.2500"]]
    assert figure(page, "(ROC)").count() == 0


def test_a_comparison_names_a_winner_only_if_it_is_clear(server, page, table):
    def compared(target, *learners):
        body = {"dataset": table, "target": target, "features": list("abc"), "learners": learners}
        job = finished(server, "compare", **body)
        opened(page, server, job)
        assert verdict(page) == job["verdict"]
        return job

    compared("yes", {"algorithm": "linear"}, {"algorithm": "lda"})
    assert verdict(page).startswith("There is no clear winner among 2 candidates")
    job = compared("size", {"algorithm": "tree", "max_depth": 1}, {"algorithm": "linear"})
    assert verdict(page).startswith("The clear winner among 2 candidates is linear")
    board = job["result"]["leaderboard"]
    for (label, _, value), each in zip(rows(page, "leaderboard"), board, strict=True):
        name, interval = label.split("\n")
        assert name == each["name"]
        assert numbers(f"{value} {interval}") == pytest.approx([*each["score"].values()], rel=0.005)
    gap = float(rows(page, "difference real")[0][-1])
    assert gap == pytest.approx(board[1]["difference"]["value"], rel=0.005)

    server.http.delete(f"/v1/models/{job['result']['model']}").raise_for_status()
    opened(page, server, job)
    assert (verdict(page), len(rows(page, "leaderboard"))) == (job["verdict"], 2)


def test_an_evaluation_says_when_its_rows_are_not_new(server, page, table):
    models = [
        fit(server, table, "yes", each, [name])["id"] for each, name in (("lda", "a"), ("c45", "c"))
    ]
    job = finished(server, "evaluate", dataset=table, models=models)
    opened(page, server, job)
    assert verdict(page) == job["verdict"]
    assert verdict(page).startswith("Do not trust this: a model was trained on these very rows")
    assert f"the clear winner among 2 models by log loss is lda (…{models[0][-6:]})" in verdict(
        page
    )
    shown = [numbers(cell)[0] for cell in rows(page, "Scores on these rows")[0][1:3]]
    accuracies = [each["metrics"]["accuracy"]["value"] for each in job["result"]["models"]]
    assert shown == pytest.approx(accuracies, abs=5e-4)


def test_the_traits_table_holds_the_ratings(server, page, table):
    learners = [{"algorithm": "tree"}, {"algorithm": "linear"}]
    job = finished(
        server, "traits", dataset=table, target="size", features=list("abc"), learners=learners
    )
    opened(page, server, job)
    assert verdict(page) == job["verdict"]
    assert verdict(page).startswith("The best of 2 learners at predicting “size” is linear")
    ratings = {name: cells for name, *cells in rows(page, "The traits")}
    assert len(ratings) == 9
    for name, key in (("Shrugs off outliers", "outliers"), ("Predicts well", "predictive_power")):
        traits = [each["traits"][key] for each in job["result"]["learners"]]
        assert [cell.split()[-1] for cell in ratings[name]] == [each["rating"] for each in traits]
        assert [row[0].split("\n")[1] for row in rows(page, name)] == [t["summary"] for t in traits]


def test_which_jobs_have_a_report(server, table, model):
    def report(job):
        return server.http.get(f"/v1/jobs/{job}/report")

    server.http.put("/v1/aliases/reported", json={"model": model["id"]}).raise_for_status()
    assert report(model["job"]).text == server.http.get("/v1/models/reported/report").text
    server.http.delete("/v1/aliases/reported").raise_for_status()
    refused(server.http.get("/v1/models/reported/report"), 404, "model_not_found")
    refused(report("job_0"), 404, "job_not_found")
    other = finished(server, "bootstrap", dataset=table, column="a")
    assert other["verdict"] is None
    refused(report(other["id"]), 404, "no_report", "bootstrap")
    slow = server.submit(server.upload(noisy_csv()), **SLOW)
    refused(report(slow), 409, "job_open")
    server.http.post(f"/v1/jobs/{slow}/cancel").raise_for_status()
    refused(report(slow), 409, "no_report", "cancelled")
