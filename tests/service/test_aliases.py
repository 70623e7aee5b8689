import random
import secrets
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx
import pytest
from sqlalchemy import select

from service.errors import Conflict, NotFound
from service.models.signature import Signature
from service.store import aliases, blobs
from service.store.migrate import migrate
from service.store.tables import AliasRow, ModelRow, MoveRow
from tests.service.support import PENGUIN, refused, until

UNTESTED = {"learner": {"algorithm": "c45"}, "validation": {"method": "none"}}


class Named:
    def __init__(self, http):
        self.http, self.name = http, f"a-{secrets.token_hex(4)}"
        self.url = f"/v1/aliases/{self.name}"

    def put(self, model, **body):
        return self.http.put(self.url, json={"model": model, **body})

    def roll_back(self, **body):
        return self.http.post(f"{self.url}/rollback", json=body or None)

    def served(self):
        answer = self.http.post(f"/v1/models/{self.name}/predict", json={"rows": [PENGUIN]})
        return answer.json()["model"]


@pytest.fixture
def alias(server):
    return Named(server.http)


def models(server, dataset, count, **body):
    return [server.train(dataset, **UNTESTED, **body)["id"] for _ in range(count)]


def test_an_alias_stands_for_its_model_everywhere(server, model, alias):
    assert alias.put(model["id"]).json()["model"] == alias.served() == model["id"]
    for route in ("", "/structure", "/download"):
        by_name, by_id = (
            server.http.get(f"/v1/models/{r}{route}") for r in (alias.name, model["id"])
        )
        assert (by_name.status_code, by_name.content) == (200, by_id.content)
    listed = next(each for each in server.items("models") if each["id"] == model["id"])
    assert alias.name in listed["aliases"]
    for ref in (alias.name, model["id"]):
        refused(server.http.delete(f"/v1/models/{ref}"), 409, "model_in_use", "alias")
    refused(server.http.get(f"/v1/models/{alias.name}x"), 404, "model_not_found", f"{alias.name}'?")

    assert server.http.delete(alias.url).status_code == 204
    refused(server.predict({"id": alias.name}, PENGUIN), 404, "model_not_found")
    refused(server.http.get(alias.url), 404, "alias_not_found")
    assert len(alias.put(model["id"]).json()["history"]) == 1


def test_rollbacks_walk_back_and_pass_over_deleted_models(server, penguins, alias):
    a, b, c, d = models(server, penguins, 4)
    for model in (a, b, b, c):
        alias.put(model)
    assert alias.roll_back().json()["model"] == alias.served() == b
    alias.put(d)
    server.http.delete(f"/v1/models/{b}").raise_for_status()
    answer = alias.roll_back().json()
    assert answer["model"] == alias.served() == a
    assert b in answer["warnings"][0]["message"]
    refused(alias.roll_back(), 409, "nothing_to_roll_back")
    history = server.http.get(alias.url).json()["history"][::-1]
    assert [(m["model"], m["action"], m["undone"], m["deleted"]) for m in history] == [
        (a, "set", False, False),
        (b, "set", True, True),
        (c, "set", True, False),
        (b, "rollback", False, True),
        (d, "set", True, False),
        (a, "rollback", False, False),
    ]
    older = server.http.get(alias.url, params={"limit": 2, "before": 4}).json()["history"]
    assert [move["number"] for move in older] == [3, 2]


def test_a_move_that_clients_would_notice_needs_force(server, penguins, model, alias):
    fewer, doomed = models(server, penguins, 2, features=["island"])
    alias.put(model["id"])
    refused(alias.put(fewer), 409, "incompatible_model", "lacks the features", "force")
    assert alias.put(fewer, force=True).json()["model"] == fewer
    assert alias.roll_back().json()["model"] == model["id"]

    alias.put(doomed, force=True)
    alias.put(fewer)
    server.http.delete(f"/v1/models/{doomed}")
    refused(alias.roll_back(), 409, "incompatible_model", "adds the features")
    assert alias.served() == fewer
    assert alias.roll_back(force=True).json()["model"] == model["id"]


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ({"features": {"b": "date", "a": "number"}, "classes": [1, 0]}, []),
        ({"target": "z"}, ["predicts 'z' instead of 'y'"]),
        ({"task": "regression", "classes": None}, ["does regression instead of classification"]),
        ({"classes": [0, 1, 2]}, ["adds the classes 2"]),
        ({"classes": [False, True]}, ["adds the classes false, true", "lacks the classes 0, 1"]),
        (
            {"features": {"a": "category", "b": "date"}},
            ["takes 'a' as a category instead of a number"],
        ),
    ],
)
def test_what_counts_as_a_change(other, expected):
    old = Signature("y", "classification", {"a": "number", "b": "date"}, [0, 1])
    assert old.changes(Signature(**vars(old) | other)) == expected


def test_names_cannot_be_taken_for_ids_or_routes(server, model):
    body = {"model": model["id"]}
    for name in (model["id"], "MDL_1", "ds_1", "import", "a%20b", "a%00", "a%0A", "-a", "a" * 65):
        refused(server.http.put(f"/v1/aliases/{name}", json=body), 422, "invalid_request", "alias")
        refused(server.http.get(f"/v1/aliases/{name}"), 404, "alias_not_found")
    for name in ("sales_2024", "Churn.v2"):
        server.http.put(f"/v1/aliases/{name}", json=body)
        assert server.http.get(f"/v1/models/{name}").json()["id"] == model["id"]
    refused(server.http.put("/v1/aliases/a", json={"model": "mdl_\0"}), 404, "model_not_found")


def test_aliases_are_listed_by_name_and_one_can_follow_another(server, penguins):
    (model,), first = models(server, penguins, 1), Named(server.http)
    others = [Named(server.http) for _ in range(2)]
    first.put(model)
    assert [each.put(first.name).json()["model"] for each in others] == [model] * 2
    page = server.http.get("/v1/aliases", params={"model": model, "limit": 2}).json()
    rest = server.items("aliases", model=model, cursor=page["next_cursor"])
    names = [each["name"] for each in page["items"] + rest]
    assert names == sorted(each.name for each in (first, *others))


def test_racing_moves_and_deletes_leave_every_alias_with_a_model(db):
    migrate(db)
    keys = [f"mdl_{number}" for number in range(40)]
    for key in keys:
        with blobs.storing(db, b"") as (session, blob):
            session.add(ModelRow(id=key, dataset="", blob=blob, card={}))

    def act(turn):
        """Neighbouring turns share a name, which is new, and a few models."""
        rng = random.Random(turn)
        name, key = f"n{turn // 24}", keys[turn // 8 + rng.randrange(3)]
        action = rng.choice(["move"] * 5 + ["back", "back", "delete", "delete", "forget"])
        try:
            with db.write() as session:
                if action == "move":
                    aliases.lock_alias(session, name)
                    aliases.point(session, name, aliases.resolve(session, key, lock=True).id)
                elif action == "back":
                    aliases.step_back(session, aliases.find_alias(session, name, lock=True))
                elif action == "forget":
                    session.delete(aliases.find_alias(session, name, lock=True))
                else:
                    row = aliases.resolve(session, key, lock=True)
                    aliases.require_unnamed(session, row)
                    blobs.remove(session, row)
        except (Conflict, NotFound):
            return "refused"
        return action

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(act, range(300)))) == 5
    with db.read() as session:
        for alias in session.scalars(select(AliasRow)).all():
            moves = select(MoveRow).filter_by(alias=alias.name).order_by(MoveRow.number)
            history = session.scalars(moves).all()
            assert [move.number for move in history] == list(range(1, alias.moves + 1))
            assert history[-1].model == aliases.resolve(session, alias.name).id


def test_no_request_fails_while_an_alias_moves_across_two_processes(server, penguins, alias, start):
    other = start("--workers", "0", database_url=server.database_url)
    first, second = models(server, penguins, 2)
    views, stop, answered = [alias, Named(other.http)], Event(), Counter()
    views[1].name, views[1].url = alias.name, alias.url
    alias.put(first)

    def load(url):
        with httpx.Client(base_url=url, timeout=300, trust_env=False) as http:
            while not stop.is_set():
                answer = http.post(f"/v1/models/{alias.name}/predict", json={"rows": [PENGUIN]})
                answered[url, answer.json().get("model", answer.text)] += 1
                time.sleep(0.005)

    def seen_by_both(model):
        before = answered.copy()
        until(lambda: all(answered[url, model] > before[url, model] for url in urls))

    urls = [server.url, other.url]
    with ThreadPoolExecutor(4) as pool:
        loads = [pool.submit(load, url) for url in urls * 2]
        try:
            seen_by_both(first)
            views[0].put(second).raise_for_status()
            seen_by_both(second)
            views[1].roll_back().raise_for_status()
            other.http.delete(f"/v1/models/{second}").raise_for_status()
            seen_by_both(first)
            for turn in range(20):  # a model that is deleted as soon as the alias has left it
                download = server.http.get(f"/v1/models/{first}/download").content
                copy = server.http.post("/v1/models/import", content=download).json()["id"]
                views[turn % 2].put(copy).raise_for_status()
                views[turn % 2].roll_back().raise_for_status()
                server.http.delete(f"/v1/models/{copy}").raise_for_status()
            seen_by_both(first)
        finally:
            stop.set()
    assert [each.result() for each in loads] == [None] * 4
    assert [model for _, model in answered if not model.startswith("mdl_")] == []
