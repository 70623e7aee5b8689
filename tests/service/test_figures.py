"""A job's goal, through the running service."""

import pytest

from tests.service.support import refused

SALES = "day,customer_id,size,kind,sold,left\n" + "".join(
    f"2024-{1 + i // 28:02}-{1 + i % 28:02},c{i * 7 % 40},{i * 37 % 101},{'ab'[i % 2]},"
    f"{i * 37 % 101 + i * 13 % 17}.5,{'yes' if i * 37 % 101 + i * 13 % 17 > 90 else 'no'}\n"
    for i in range(200)
)


@pytest.fixture(scope="session")
def sales(server):
    return server.upload(SALES.encode())


def test_the_order_in_time_is_found_in_a_column_that_is_no_feature(server, sales):
    model = server.train(sales, target="sold", features=["size"], learner={"algorithm": "linear"})
    assert model["validation"].items() >= {"method": "time", "column": "day"}.items()
    assert model["held_out_rows"] == 100
    assert model["residuals"]["by_prediction"]


@pytest.mark.parametrize(
    ("name", "cell", "method"),
    [
        ("FiscalYear", lambda row: 2000 + row // 10, "time"),
        ("billed", lambda row: f"{2000 + row // 12}Q{row // 3 % 4 + 1}", "time"),
        ("customer", lambda row: f"c{row * 7 % 30}", "group"),
        ("patient_nbr", lambda row: row * 7 % 30, "group"),
        ("price_per_person", lambda row: row * 7 % 30, "kfold"),
    ],
)
def test_times_and_groups_are_found_as_people_write_them(server, name, cell, method):
    lines = [f"{name},x,y", *(f"{cell(row)},{row * 37 % 101},{row % 7 > 3}" for row in range(90))]
    dataset = server.upload("\n".join(lines).encode())
    used = server.train(dataset, target="y")["validation"]
    assert (used["method"], used.get("column", name)) == (method, name)
    del used["reason"]
    assert server.post_job(dataset, target="y", validation=used).status_code == 202


def test_groups_and_class_weights_are_obeyed_and_shown(server, sales):
    validation = {"method": "group", "column": "customer_id", "folds": 4}
    model = server.train(
        sales, target="left", features=["size"], validation=validation, class_weight={"yes": 9}
    )
    assert model["validation"] == validation | {"reason": "It was asked for."}
    assert model["rule"].items() >= {"positive_class": "yes", "threshold": 0.1}.items()
    assert all(model[name] for name in ("roc", "lift", "thresholds", "reliability", "calibration"))


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ({"validation": {"method": "time", "column": "dya"}}, "unknown_column", ["'day'"]),
        ({"validation": {"method": "time", "column": "kind"}}, "invalid_validation", ["category"]),
        (
            {"validation": {"method": "time", "column": "day", "gap": 300}},
            "invalid_validation",
            ["300"],
        ),
        ({"validation": {"method": "group", "column": "left"}}, "invalid_validation", ["target"]),
        ({"class_weight": {"yess": 2}}, "invalid_class_weight", ["'yes'"]),
        ({"class_weight": "balanced", "target": "sold"}, "invalid_class_weight", ["regression"]),
        ({"class_weight": "balanced", "threshold": 0.3}, "invalid_threshold", ["class_weight"]),
        ({"threshold": 0.3, "target": "sold"}, "invalid_threshold", ["two classes"]),
        ({"metric": "rmse"}, "invalid_metric", ["log_loss"]),
    ],
)
def test_a_goal_that_cannot_be_met_is_refused_at_submission(server, sales, body, code, words):
    refused(server.post_job(sales, **{"target": "left"} | body), 422, code, *words)


@pytest.mark.parametrize("label", ["kind {}", "{}0"])
def test_a_class_weight_is_checked_at_submission_among_many_classes(server, label):
    rows = "".join(f"{row % 30},{label.format(row % 15 + 1)}\n" for row in range(150))
    dataset, last = server.upload(f"x,y\n{rows}".encode()), label.format(15)
    response = server.post_job(dataset, target="y", class_weight={f"{last}1": 2})
    refused(response, 422, "invalid_class_weight", repr(last))
    server.train(dataset, target="y", class_weight={last: 2})
