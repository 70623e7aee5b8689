"""The Open Inference Protocol, through its own clients and by hand."""

import gzip
import json
import subprocess
import sys

import numpy as np
import pytest
import tritonclient.http as triton
from fastapi import Request
from msgspec import Raw
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from core.data.rows import encode_columns
from core.data.schema import Feature, Schema
from core.data.spelling import Spelling
from service.predictions.inference.body import read_request
from service.predictions.inference.inputs import read_inputs
from service.predictions.inference.schemas import Input
from tests.service.support import PENGUIN

pytestmark = pytest.mark.parametrize("server", ["sqlite"], indirect=True, scope="session")

ROWS = [PENGUIN, PENGUIN | {"island": "Biscoe", "flipper_length_mm": 230, "bill_depth_mm": None}]
MLSERVER_CLIENT = """
import json, sys, urllib.request
import pandas as pd
from mlserver.codecs import NumpyCodec, PandasCodec, StringCodec
from mlserver.types import InferenceResponse, MetadataModelResponse, RequestOutput

url, frame = sys.argv[1], pd.DataFrame(json.loads(sys.argv[2]))
frame["year"] = pd.Series([2007, "2007"], dtype=object)  # a mixed column is sent as JSON texts
fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open

def infer(*outputs):
    request = PandasCodec.encode_request(frame, use_bytes=False)
    request.outputs = [RequestOutput(name=name) for name in outputs] or None
    body = fetch(url + "/infer", request.model_dump_json().encode()).read()
    return InferenceResponse.model_validate_json(body)

value, probabilities = infer().outputs
print(json.dumps({
    "inputs": [x.name for x in MetadataModelResponse.model_validate_json(fetch(url).read()).inputs],
    "value": StringCodec.decode_output(value),
    "probabilities": NumpyCodec.decode_output(probabilities).tolist(),
    "frame": PandasCodec.decode_response(infer("value", "probability_Gentoo")).to_dict("list"),
}))
"""


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        yield client


@pytest.fixture
def expected(server, model):
    answers = server.predict(model, *ROWS).json()["predictions"]
    return [x["value"] for x in answers], [list(x["probabilities"].values()) for x in answers]


def tensor(name, array, binary=True):
    made = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return made.set_data_from_numpy(array, binary_data=binary)


def tensors(binary=True, shape=(2,)):
    types = {"island": object, "sex": object, "year": np.int16, "body_mass_g": np.uint32}
    return [
        tensor(
            name, np.array([x[name] for x in ROWS], types.get(name, "f4")).reshape(shape), binary
        )
        for name in PENGUIN
    ]


def by_hand(**changed):
    inputs = [
        {"name": name, "shape": [1], "datatype": "BYTES" if cell == str(cell) else "FP64"}
        | {"data": [cell]}
        | changed.get(name, {})
        for name, cell in PENGUIN.items()
    ]
    return {"inputs": inputs}


def failed(response, status, *words):
    """KServe's client shows an error only under this very Content-Type."""
    assert (response.status_code, response.headers["content-type"]) == (status, "application/json")
    assert [word for word in words if word not in response.json()["error"]] == [], response.text


def test_health_and_metadata(server, client, model):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready(model["id"])
    assert client.is_model_ready(model["id"], model["id"])
    assert not client.is_model_ready("nothing")
    assert not client.is_model_ready(model["id"], "7")
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert server.http.get("/v2/health/ready").json() == {"live": True, "ready": True}
    ready = server.http.get(f"/v2/models/{model['id']}/ready").json()
    assert ready == {"name": model["id"], "ready": True}

    found = client.get_model_metadata(model["id"])
    inputs = {each["name"]: (each["datatype"], each["shape"]) for each in found["inputs"]}
    assert inputs == {x["name"]: (x["datatype"], [-1]) for x in by_hand()["inputs"]}
    outputs = [(each["name"], each["datatype"], each["shape"]) for each in found["outputs"]]
    assert outputs == [("value", "BYTES", [-1]), ("probabilities", "FP64", [-1, 3])]
    assert json.loads(found["outputs"][1]["parameters"]["classes"]) == model["classes"]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("shape", [(2,), (2, 1)])
@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_triton_client(client, model, expected, binary, shape, compression):
    result = client.infer(
        model["id"],
        [tensor("other", np.zeros((3, 5)), binary), *tensors(binary, shape)],
        outputs=[
            triton.InferRequestedOutput("probabilities", binary_data=binary),
            triton.InferRequestedOutput("value", binary_data=False),
        ],
        request_id="42",
        priority=1,
        request_compression_algorithm=compression,
    )
    assert (
        result.as_numpy("value").tolist(),
        result.as_numpy("probabilities").tolist(),
    ) == expected
    assert ("data" in result.get_output("probabilities")) != binary
    head = result.get_response()
    assert (head["id"], head["model_name"], head["model_version"]) == ("42", *[model["id"]] * 2)


def test_triton_client_is_told_what_is_wrong(client, model):
    with pytest.raises(InferenceServerException, match="lacks the feature 'island'"):
        client.infer(model["id"], tensors()[1:])


@pytest.mark.parametrize(("labels", "datatype"), [("0 1", "INT64"), ("false true", "BOOL")])
@pytest.mark.parametrize("binary", [True, False])
def test_a_float32_is_the_number_that_was_written(server, client, labels, datatype, binary):
    """As a float64, the float32 nearest to 0.1 lies past this tree's cut at 0.1."""
    low, high = labels.split()
    dataset = server.upload(("x,species\n" + f"0.1,{low}\n0.2,{high}\n" * 10).encode())
    model = server.train(dataset, learner={"algorithm": "c45"}, validation={"method": "none"})
    for repeats in (1, 4000):
        x = np.tile(np.float32([0.1, 0.11]), repeats)
        result = client.infer(model["id"], [tensor("x", x, binary)])
        assert result.get_output("value")["datatype"] == datatype
        assert result.as_numpy("value").tolist() == [0, 1] * repeats


def test_warnings_and_options(server, model):
    path, body = f"/v2/models/{model['id']}/infer", by_hand(island={"data": [["NaN Atlantis"]]})
    *_, warnings = server.http.post(path, json=body).json()["outputs"]
    assert warnings["name"] == "warnings"
    assert "island: 'NaN Atlantis' was not seen" in warnings["data"][0]
    failed(server.http.post(path, json=body | {"parameters": {"strict": True}}), 422, "Atlantis")
    asked = by_hand() | {"outputs": [{"name": "warnings"}]}
    assert server.http.post(path, json=asked).json()["outputs"][0]["data"] == [""]
    empty = by_hand(**{name: {"shape": [0], "data": []} for name in PENGUIN})
    outputs = server.http.post(path, json=empty).json()["outputs"]
    assert [(each["shape"], each["data"]) for each in outputs] == [([0], []), ([0, 3], [])]


@pytest.mark.parametrize("binary", [True, False])
def test_flat_outputs_are_the_matrices_columns(client, model, binary):
    flat = {
        "probabilities": [f"probability_{label}" for label in model["classes"]],
        "contributions": [f"contribution_{name}" for name in PENGUIN],
    }
    names = [*flat["contributions"], *flat, *flat["probabilities"]]
    outputs = [triton.InferRequestedOutput(name, binary_data=binary) for name in names]
    result = client.infer(model["id"], tensors(), outputs=outputs, parameters={"explain": True})
    assert [each["name"] for each in result.get_response()["outputs"]] == names
    features = result.get_output("contributions")["parameters"]["features"]
    assert json.loads(features) == list(PENGUIN)
    for matrix, columns in flat.items():
        found = [result.as_numpy(name).tolist() for name in columns]
        assert found == result.as_numpy(matrix).T.tolist()


def test_names_may_be_padded_as_the_files_header_was(server, model, expected):
    body = by_hand(**{name: {"name": f" {name}"} for name in list(PENGUIN)[1:]})
    body["parameters"] = {"allow_absent": True}
    outputs = server.http.post(f"/v2/models/{model['id']}/infer", json=body).json()["outputs"]
    assert outputs[1]["data"] == expected[1][0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("island", ["Biscoe", "Dream", None, ""]),
        ("island", ["Dream", "a, b", 'a","b', "é\\", "[x]"]),
        ("island", ["Dream", 7, True]),
        ("island", [["Dream"], ["Biscoe"]]),
        ("island", ["Dream", {"a": 1}]),
        ("flipper_length_mm", [181, 230.5, -0.0, 2**63 + 1]),
        ("flipper_length_mm", [230, 2**70]),
        ("flipper_length_mm", [230, None, "181"]),
        ("flipper_length_mm", [230, float("nan")]),
        ("flipper_length_mm", [230, True]),
        ("flipper_length_mm", [[230, 181], []]),
    ],
)
def test_a_long_tensor_is_read_as_a_short_one_is(server, model, name, cells):
    def ask(repeats):
        data = {key: [cell] * len(cells) for key, cell in PENGUIN.items()} | {name: cells}
        shape = [len(cells) * repeats]
        body = by_hand(**{key: {"shape": shape, "data": x * repeats} for key, x in data.items()})
        return server.http.post(f"/v2/models/{model['id']}/infer", content=json.dumps(body)).json()

    short, long = ask(1), ask(300)
    assert short.get("error") == long.get("error")
    repeated = [each["data"] * 300 for each in short.get("outputs", [])]
    assert [each["data"] for each in long.get("outputs", [])] == repeated


def test_long_plain_tensors_never_become_python_lists(server):
    """The slower ways give the same answers, so no request could show that they were taken."""
    schema = Schema(
        features=[Feature(kind, Spelling(type=kind)) for kind in ("number", "category")], target="y"
    )
    data = {"number": [1.5, 2] * 200, "category": ["a", None] * 200}
    inputs = [{"name": x, "shape": [400], "datatype": "BYTES", "data": data[x]} for x in data]
    request = Request({"type": "http", "headers": []})
    asked, tail = read_request(request, json.dumps({"inputs": inputs}).encode())
    columns = read_inputs(asked.inputs, schema, tail)
    assert {name: column.to_pylist() for name, column in columns.items()} == data


@pytest.mark.parametrize("repeats", [1, 200])
def test_a_float32_is_the_same_number_with_or_without_a_decimal_point(server, repeats):
    schema = Schema(features=[Feature("x", Spelling(type="number"))], target="y")
    data = Raw(json.dumps([2**30, 2.0**30, 2**30 + 1] * repeats))
    columns = read_inputs([Input("x", [3 * repeats], "FP32", data=data)], schema, memoryview(b""))
    expected = [1.0737418e9, 1.0737418e9, 2**30 + 1] * repeats  # the last is no float32
    assert encode_columns(schema, columns).inputs[0].tolist() == expected


def sized(size):
    return {"parameters": {"binary_data_size": size}}


@pytest.mark.parametrize(
    ("body", "tail", "words"),
    [
        ({}, b"", "inputs is required"),
        ({"inputs": []}, b"", "one tensor for each feature"),
        ({"inputs": by_hand()["inputs"] * 2}, b"", "'island' is sent twice"),
        (by_hand(sex={"name": "Sex"}), b"", "'Sex'"),
        (by_hand(year={"shape": [1, 2]}), b"", "[N] or [N, 1]"),
        (by_hand(year={"shape": [2]}), b"", "'year' has 2 rows"),
        (by_hand(year={"data": [1, 2]}), b"", "has 2 values"),
        (by_hand(year={"data": None}), b"", "needs a list"),
        (by_hand(year={"data": ["soon"]}), b"", "'soon' for 'year'"),
        (by_hand(year={"data": [float("inf")]}), b"", "inf for 'year'"),
        (by_hand(sex={"data": json.loads("[" * 300 + "]" * 300)}), b"", "input 'sex' is not JSON"),
        (by_hand(year={"datatype": "FP8"}), b"", "datatype"),
        (by_hand(year=sized(8)), b"1234", "binary_data_size"),
        (by_hand(year=sized("8")), b"12345678", "binary_data_size"),
        (by_hand(year=sized(4)), b"1234", "do not fit"),
        (by_hand(year=sized(8)), b"123456789", "1 bytes follow"),
        (by_hand(year=sized(8)), np.float64("inf").tobytes(), "inf for 'year'"),
        (by_hand(sex=sized(5)), b"\2\0\0\0m", "each after its length"),
        (by_hand(sex=sized(5)), b"\1\0\0\0\xff", "not UTF-8"),
        (by_hand() | {"outputs": [{"name": "values"}]}, b"", "Did you mean 'value'"),
        (by_hand() | {"parameters": {"interval": 2}}, b"", "interval"),
    ],
)
def test_a_wrong_request_is_refused_in_the_protocols_way(server, model, body, tail, words):
    text = json.dumps(body).encode()
    headers = {"Inference-Header-Content-Length": str(len(text))}
    response = server.http.post(
        f"/v2/models/{model['id']}/infer", content=text + tail, headers=headers
    )
    failed(response, 422, words)


def test_other_failures_are_told_in_the_same_way(server, model):
    path, post = f"/v2/models/{model['id']}/infer", server.http.post
    failed(post("/v2/models/nothing/infer", json=by_hand()), 404, "'nothing'")
    failed(post(f"/v2/models/{model['id']}/versions/1/infer", json=by_hand()), 404, model["id"])
    failed(server.http.get(path), 405)
    failed(post(path, json=by_hand(), headers={"Origin": "null"}), 403)
    failed(post(path, content=b"{}", headers={"Inference-Header-Content-Length": "3"}), 422)
    zipped = {"Content-Encoding": "gzip"}
    failed(post(path, content=b"{}", headers=zipped), 422, "gzip")
    failed(post(path, content=gzip.compress(bytes(2**25 + 1), 1), headers=zipped), 413, "expands")
    huge = by_hand(**{name: {"shape": [2**40]} for name in PENGUIN})
    failed(post(path, json=huge), 413, "100,000 rows")


@pytest.mark.install
def test_mlservers_pandas_codec(server, model, expected, tmp_path):
    """MLServer needs an older FastAPI than ours, and so an environment of its own."""
    uv, environment = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "env"
    subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
    packages = ["mlserver==1.7.1", "pandas<3"]  # its codec does not know pandas 3's type for text
    subprocess.run([*uv, "pip", "install", "--python", environment, *packages], check=True)
    url = f"{server.url}/v2/models/{model['id']}"
    command = [environment / "bin/python", "-I", "-c", MLSERVER_CLIENT, url, json.dumps(ROWS)]
    values, shares = expected
    gentoo = [each[model["classes"].index("Gentoo")] for each in shares]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path)) == {
        "inputs": list(PENGUIN),
        "value": values,
        "probabilities": shares,
        "frame": {"value": values, "probability_Gentoo": gentoo},
    }
