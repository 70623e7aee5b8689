"""A new learner takes its own file and a line in the list, and nothing else."""

import shutil
from pathlib import Path

from core import learners
from tests.service.support import PENGUIN

# Every process of the server then finds the edited list in place of the real one. Editing a copy
# of the whole core would do the same, at the cost of compiling every kernel again.
USE_EDITED_LIST = """
import sys
from importlib.util import spec_from_file_location

class Finder:
    def find_spec(name, *_):
        if name == "core.learners":
            return spec_from_file_location(name, {file!r}, submodule_search_locations={folders!r})

sys.meta_path.insert(0, Finder)
"""


def test_a_toy_learner_is_trained_bagged_tuned_served_and_documented(start, tmp_path, monkeypatch):
    real, added = Path(learners.__file__), tmp_path / "learners"
    added.mkdir()
    shutil.copy(Path(__file__).with_name("toy.py"), added)
    edited = real.read_text().replace("    Vote,\n", "    Vote,\n    Toy,\n")
    (added / real.name).write_text(f"from core.learners.toy import Toy\n{edited}")
    hook = USE_EDITED_LIST.format(
        file=str(added / real.name), folders=[str(added), str(real.parent)]
    )
    (tmp_path / "sitecustomize.py").write_text(hook)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{real.parents[2]}")

    server = start()
    dataset, toy = server.upload(), {"algorithm": "toy"}
    for learner in (toy, {"algorithm": "bagging", "base": toy, "members": 5}):
        model = server.train(dataset, learner=learner)
        assert model["validation"]["folds"] == 5
        assert model["metrics"]["accuracy"]["low"] > 0.8
        file = server.http.get(f"/v1/models/{model['id']}/download").content
        copy = server.http.post("/v1/models/import", content=file).json()
        [answer] = server.predict(copy, PENGUIN, interval=0.9, explain=True).json()["predictions"]
        assert answer["value"] == "Chinstrap"
        assert answer["contributions"].keys() == PENGUIN.keys()
        assert server.http.get(f"/v1/models/{model['id']}/report").status_code == 200

    body = {"dataset": dataset, "target": "species", "learner": toy, "space": {"sharpness": [3]}}
    tuned = server.http.post("/v1/jobs/tune?wait=300", json=body).json()
    assert {each["learner"]["sharpness"] for each in tuned["result"]["leaderboard"]} == {1, 3}
    document = server.http.get("/openapi.json").json()
    assert document["components"]["schemas"]["Toy"]["properties"]["sharpness"]["maximum"] == 10
    examples = document["paths"]["/v1/jobs/train"]["post"]["requestBody"]["content"]
    assert "toy" in str(examples["application/json"]["examples"])
