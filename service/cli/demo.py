"""`serve --demo`: do the main job on the bundled table, as a client would."""

import json
import shlex
from importlib.resources import files
from typing import Any

import httpx

from core.learners import LEARNERS

_NAME = "Palmer penguins (example)"


def show_demo(url: str, key: str | None) -> None:
    headers = {b"Authorization": f"Bearer {key}".encode()} if key else {}
    with httpx.Client(
        base_url=f"{url}/v1", headers=headers, timeout=330, trust_env=False
    ) as client:
        try:
            model = _example_model(client)
        except (httpx.HTTPError, RuntimeError) as error:
            print(f"The example was not trained: {error}", flush=True)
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


def _example_model(client: httpx.Client) -> Any:
    """The dataset and the model of an earlier demo are used again."""

    def call(method: str, path: str, **options: Any) -> Any:
        return client.request(method, path, **options).raise_for_status().json()

    table = files("service").joinpath("example/penguins.csv").read_bytes()
    datasets = call("GET", "/datasets", params={"name": _NAME})["items"]
    dataset = (datasets or [call("POST", "/datasets", params={"name": _NAME}, content=table)])[0]
    for model in call("GET", "/models", params={"dataset": dataset["id"], "limit": 500})["items"]:
        if model["target"] == "species" and model["metrics"]:
            return model
    print("Training on the example. The first time, its learner has to be compiled.", flush=True)
    # One learner, and the first to be compiled: the default would wait for all of them.
    learner = LEARNERS[0].model_validate({}).model_dump(include={"algorithm"})
    request = {"dataset": dataset["id"], "target": "species", "learner": learner}
    job = call("POST", "/jobs/train", params={"wait": 300}, json=request)
    if job["status"] != "succeeded":
        raise RuntimeError(f"its job {job['id']} is {job['status']}.")
    return call("GET", f"/models/{job['result']['model']}")
