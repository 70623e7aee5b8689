"""Who gets in."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.routing import iter_route_contexts

from service.app import create_app
from service.cli.keys import saved_key
from service.engine.queue import Queue
from service.process.access import key_file
from service.settings import Settings
from service.store import keys
from service.store.migrate import migrate, opened
from service.web.keyring import Keyring
from tests.service.support import FITYARD, PENGUINS, environment, refused, until

PUBLIC = {"/", "/docs", "/docs/files", "/docs/penguins.csv", "/openapi.json"} | {
    f"{prefix}/health/{what}" for prefix in ("", "/v2") for what in ("live", "ready")
}


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def status(server, key):
    return server.http.get("/v1/jobs", headers=bearer(key)).status_code


def command(home, *arguments):
    env = environment(home)
    return subprocess.run([FITYARD, "keys", *arguments], env=env, capture_output=True, text=True)


def test_every_route_is_guarded_by_its_scope(start, tmp_path):
    """The routes are the app's own, so those that the docs hide are walked too."""
    settings = Settings(home=tmp_path, database_url=None)
    with opened(settings.database) as db:
        for scope in ("predict", "read", "write"):
            keys.add_key(db, f"may {scope}", scope, [scope])
        app = create_app(settings, db, Queue(db), bool, exposed=False)
    server = start("--workers", "0", api_key="open sesame")
    assert server.http.get("/openapi.json").json()["security"] == [{"key": []}]
    routes = [route for route in iter_route_contexts(app.routes) if route.path not in PUBLIC]
    assert len(routes) >= 23
    for route in routes:
        path = re.sub(r"\{.*?\}", "x_1", route.path)
        for method in route.methods - {"HEAD"}:
            for wrong in ({}, bearer("open"), {"authorization": "open sesame"}):
                answer = server.http.request(method, path, headers=wrong)
                assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")
            admitted = {
                who
                for who in ("may predict", "may read", "may write", "open sesame")
                if server.http.request(method, path, headers=bearer(who)).status_code
                not in (401, 403)
            }
            expected = {"may write"}
            if method == "GET":
                expected = {"may read", "may predict"} if path.startswith("/v2") else {"may read"}
            elif re.search(r"/models/.*/(predict|infer)$", path):
                expected = {"may predict"}
            assert admitted == expected | {"open sesame"}, (method, path)

    refused(server.http.get("/v1/jobs"), 401, "unauthorized", "Bearer")
    answer = server.http.post("/v1/jobs/predict", headers=bearer("may predict"))
    refused(answer, 403, "insufficient_scope", "write", "predict")
    answer = server.http.get("/v2/models/x")
    assert (answer.headers["content-type"], set(answer.json())) == (
        "application/json",
        {"error", "code"},
    )
    proxied = bearer("open sesame") | {"host": "models.example", "x-forwarded-for": "192.0.2.1"}
    assert server.http.get("/v1/jobs", headers=proxied).status_code == 200
    for path in ("/health/live", "/health/ready", "/docs", "/docs/files/swagger-ui.css"):
        assert server.http.get(path).status_code == 200
    assert server.http.get("/v2/health/ready").status_code != 401
    assert "sesame" not in server.log


def test_without_a_key_foreign_pages_and_proxies_are_refused(server, nothing_stored):
    for headers in (
        {"origin": "https://page.example"},
        {"origin": "null"},
        {"host": "page.example"},
        {"x-forwarded-for": "192.0.2.1"},
        {"forwarded": "for=192.0.2.1"},
    ):
        response = server.http.post("/v1/datasets", content=PENGUINS, headers=headers)
        refused(response, 403, "foreign_request", "FITYARD_API_KEY")
    for headers in ({"origin": server.url}, {"host": "localhost:8000"}, {"host": "[::1]:8000"}):
        assert server.http.get("/v1/jobs", headers=headers).status_code == 200


def test_the_life_of_keys_at_an_exposed_and_a_loopback_server(start, tmp_path, monkeypatch):
    exposed = start("--workers", "0", "--host", "0.0.0.0", api_key=" \n")
    local = start("--workers", "0")
    exposed.printed(re.escape(str(key_file(tmp_path))))
    monkeypatch.setenv("FITYARD_HOME", str(tmp_path))
    made = saved_key(exposed.url)
    assert saved_key("https://models.example") is None
    assert key_file(tmp_path).stat().st_mode & 0o777 == 0o600
    assert [status(exposed, made), status(exposed, "none"), status(local, "none")] == [
        200,
        401,
        200,
    ]

    assert exposed.http.get("/v1/jobs", headers={"authorization": "Bearer"}).status_code == 401

    own = command(tmp_path, "create", "dashboard", "--scope", "read").stdout.strip()
    until(lambda: status(local, "none") == 401 and status(exposed, own) == 200)
    listed = command(tmp_path, "list").stdout
    key_id = re.search(r"(key_\w+) .* active +read +dashboard", listed).group(1)
    assert command(tmp_path, "revoke", key_id).returncode == 0
    until(lambda: status(exposed, own) == status(local, own) == 401, seconds=10)
    assert [status(local, made), status(local, "none")] == [200, 401]

    stored = b"".join(file.read_bytes() for file in tmp_path.glob("fityard.db*")).decode("latin-1")
    seen = stored + listed + exposed.log + local.log
    assert [key for key in (made, own) if key.removeprefix("fy_") in seen] == []
    assert f'"key": "{key_id}"' in exposed.log


def test_a_server_makes_a_key_only_when_it_has_to(db, tmp_path):
    migrate(db)
    with ThreadPoolExecutor(5) as pool:
        (first,) = set(pool.map(lambda _: keys.ensure_key(db, tmp_path), range(5)))
    assert len(keys.all_keys(db)) == 1

    key_file(tmp_path).unlink()  # lost, or this is another machine
    second = keys.ensure_key(db, tmp_path)
    keys.revoke_key(db, second)
    third = keys.ensure_key(db, tmp_path)
    ring = Keyring(db, None, exposed=True)
    assert [bool(ring.known(key.encode())) for key in (first, second, third)] == [True, False, True]
    assert not Keyring(db, second, exposed=True).known(second.encode())
    assert not Keyring(db, None, exposed=False).required

    own = keys.add_key(db, keys.new_key(), "the operator's", ["read"])
    assert keys.ensure_key(db, tmp_path) == third
    keys.revoke_key(db, third)
    assert keys.ensure_key(db, tmp_path) is None

    for key in (own.id, first):
        keys.revoke_key(db, key)
    assert Keyring(db, None, exposed=False).required  # though no key is left
    with pytest.raises(keys.NotFound):
        keys.revoke_key(db, "key_1")
