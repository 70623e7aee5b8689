"""`serve --demo`: do the main job on the bundled table, as a client would."""

import json
import shlex
from contextlib import closing
from importlib.resources import files

from core.learners import LEARNERS
from service.cli.client import Client
from service.cli.failure import Failure
from service.cli.pairs import Json
from service.cli.session import OPEN, require_success

_NAME = "Palmer penguins (example)"


def show_demo(url: str, key: str | None) -> None:
    try:
        with closing(Client(url, key, on_retry=lambda: None)) as api:
            model = _example_model(api)
    except Failure as failure:
        print(f"The example was not trained. {failure.detail}", flush=True)
        return
    accuracy, baseline = model["metrics"]["accuracy"], model["baseline"]["accuracy"]
    authorise = ' -H "Authorization: Bearer $FITYARD_API_KEY"' if key else ""
    print(
        f"The model names a penguin's species right in {accuracy['value']:.0%} of held-out rows; "
        f"always guessing the commonest gets {baseline['value']:.0%}. Ask it:\n\n"
        f"curl {url}/v1/models/{model['id']}/predict{authorise} "
        f"-d {shlex.quote(json.dumps(model['example_request']))}\n",
        flush=True,
    )


def _example_model(api: Client) -> Json:
    """The dataset and the model of an earlier demo are used again."""
    table = files("service").joinpath("example/penguins.csv").read_bytes()
    datasets = api.get("/datasets", name=_NAME)["items"]
    dataset = (datasets or [api.post("/datasets", params={"name": _NAME}, content=table)])[0]
    for model in api.get("/models", dataset=dataset["id"], limit=500)["items"]:
        if model["target"] == "species" and model["metrics"]:
            return dict(model)
    print("Training on the example. The first time, its learner has to be compiled.", flush=True)
    # One learner, and the first to be compiled: the default would wait for all of them.
    learner = LEARNERS[0].model_validate({}).model_dump(include={"algorithm"})
    request = {"dataset": dataset["id"], "target": "species", "learner": learner}
    job = api.post("/jobs/train", json=request)
    while job["status"] in OPEN:
        job = api.get(f"/jobs/{job['id']}", wait=60)
    require_success(job)
    return api.get(f"/models/{job['result']['model']}")
