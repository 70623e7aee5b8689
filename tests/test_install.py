"""The package as users get it: installed outside the checkout, with only its own dependencies."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from service.jobs.kernels import compile_all
from tests.service.support import PENGUINS, Process, Server

pytestmark = pytest.mark.install


def run(*command):
    subprocess.run(list(map(str, command)), check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(source, tmp_path, pytestconfig):
    root, uv = pytestconfig.rootpath, [sys.executable, "-m", "uv", "--quiet"]
    if source == "wheel":
        run(*uv, "build", "--wheel", "--out-dir", tmp_path, root)
        package = next(tmp_path.glob("*.whl"))
    elif (root / ".git").exists() and shutil.which("git"):
        package = f"git+{root.as_uri()}"
    else:
        pytest.skip("needs a git checkout")
    run(*uv, "venv", "--python", sys.executable, tmp_path / "env")
    pins = root / "requirements" / "run.txt"
    run(*uv, "pip", "install", "--python", tmp_path / "env", "--constraints", pins, package)

    arguments = ["serve", "--port", "0", "--demo"]
    server = Process(
        arguments, tmp_path, tmp_path / "env/bin/fityard", cache_dir=tmp_path / "cache"
    )
    try:
        line = server.printed(r"curl .*\n|not trained")
        answer = subprocess.run(line, shell=True, capture_output=True, check=True)
        assert json.loads(answer.stdout)["predictions"][0]["value"] in ("Adelie", "Gentoo")
    finally:
        assert server.stop() == 0


GENERATED_CLIENT_USER = """
import sys
from importlib import import_module

from generated import Client, models
from generated.api.datasets import upload_dataset
from generated.api.jobs import submit_train
from generated.api.models import get_model
from generated.api.predictions import predict
from generated.types import File

url, table, *operations = sys.argv[1:]
for operation in operations:
    import_module(f"generated.api.{operation}")
client = Client(url, raise_on_unexpected_status=True, httpx_args={"trust_env": False})
form = models.UploadDatasetFilesBody(file=File(open(table, "rb"), "penguins.csv"))
dataset = upload_dataset.sync(client=client, body=form)
request = models.TrainRequest(dataset=dataset.id, target="specie", learner=models.C45(min_leaf=3))
assert submit_train.sync(client=client, body=request).code == "unknown_column"
request.target = "species"
job = submit_train.sync(client=client, body=request, wait=300)
model = get_model.sync(job.result.model, client=client)
assert model.learner.min_leaf == 3
rows = models.PredictRequest.from_dict(model.example_request.to_dict())
print(predict.sync(model.id, client=client, body=rows).predictions[0].value)
"""


def test_a_client_generated_from_the_openapi_document_does_the_main_job(tmp_path):
    """The generator gets an environment of its own, since its pins clash with ours."""
    uv, tools = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "env" / "bin"
    run(*uv, "venv", "--python", sys.executable, tools.parent)
    run(*uv, "pip", "install", "--python", tools.parent, "openapi-python-client==0.29.1")
    (tmp_path / "penguins.csv").write_bytes(PENGUINS)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')

    compile_all()
    server = Server(tmp_path)
    try:
        document = server.http.get("/openapi.json")
        (tmp_path / "openapi.json").write_bytes(document.content)
        options = "--path openapi.json --config config.json --meta none --output-path generated"
        generate = [tools / "openapi-python-client", "generate", *options.split()]
        said = subprocess.check_output(generate, cwd=tmp_path, stderr=subprocess.STDOUT, text=True)
        warnings = re.findall(r"^(?:WARNING|ERROR|Unable to) .*\n\n(.*)", said, re.MULTILINE)
        assert warnings == ["Unsupported content type text/csv"]  # predict takes JSON as well
        operations = [
            f"{each['tags'][0].replace(' ', '_')}.{each['operationId']}"
            for methods in document.json()["paths"].values()
            for each in methods.values()
        ]
        user = [tools / "python", "-c", GENERATED_CLIENT_USER, server.url, "penguins.csv"]
        said = subprocess.check_output([*user, *operations], cwd=tmp_path, text=True)
        model = server.http.get(f"/v1/models/{server.items('models')[0]['id']}").json()
        direct = server.predict(model, *model["example_request"]["rows"]).json()
        assert said.strip() == direct["predictions"][0]["value"]
    finally:
        server.stop()
