"""What the service does about wide tables, and about targets that a learner cannot take."""

from tests.service.support import refused


def test_a_page_of_wide_datasets_is_short_and_its_cursor_leads_to_the_rest(server):
    wide = "\n".join(",".join(f"{row}{j}" for j in range(1700)) for row in "x12").encode()
    stored = [server.upload(wide, name="wide") for _ in range(4)]
    first = server.http.get("/v1/datasets", params={"name": "wide"}).json()
    rest = server.http.get("/v1/datasets", params={"name": "wide", "cursor": first["next_cursor"]})
    pages = [[each["id"] for each in page["items"]] for page in (first, rest.json())]
    assert (pages, rest.json()["next_cursor"]) == ([stored[:0:-1], stored[:1]], None)
    for key in stored:
        server.http.delete(f"/v1/datasets/{key}")


def test_poisson_on_a_negative_target_is_refused_at_submission(server):
    rows = "".join(f"{row % 7},{row - 1.5},{int(row > 1)}\n" for row in range(40))
    dataset = server.upload(f"x,y,w\n{rows}".encode())
    poisson = {"algorithm": "gbdt", "loss": "poisson", "members": 2}
    for learner in (poisson, {"algorithm": "bagging", "base": poisson}):
        response = server.post_job(dataset, target="y", learner=learner)
        refused(response, 422, "negative_target", "poisson", "-1.5")
    assert server.train(dataset, target="y", learner=poisson, weight="w")["rows"] == 38
