"""The protocol's JSON objects. Unlike ours, they may hold fields that we do not know."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, SkipValidation

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip
Parameters = dict[str, Any] | None


class Input(BaseModel):
    name: str = Field(description="A feature's name.")
    shape: list[Annotated[int, Field(ge=0)]] = Field(description="`[N]` or `[N, 1]`.")
    datatype: Datatype = Field(description="Any type whose values the feature can take.")
    parameters: Parameters = Field(
        default=None, description="`binary_data_size`, if the values follow the JSON as bytes."
    )
    data: SkipValidation[list[Any] | None] = Field(
        default=None, description="One value for each row. null, NaN or empty text is unknown."
    )


class WantedOutput(BaseModel):
    name: str = Field(description="`value`, `probabilities`, or any column of a `predict` job.")
    parameters: Parameters = Field(default=None, description="`binary_data`: true or false.")


class InferenceRequest(BaseModel):
    id: str | None = Field(default=None, description="Given back in the response.")
    parameters: Parameters = Field(
        default=None, description="The options of `predict`, and `binary_data_output`."
    )
    inputs: list[Input] = Field(description="One tensor for each feature; others are ignored.")
    outputs: list[WantedOutput] | None = Field(default=None, description="Default: all.")


class Tensor(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int] = Field(description="-1 is any number of rows.")
    parameters: dict[str, str | int] = Field(
        default={}, description="`classes` or `features` names the columns, as a JSON list."
    )


class Output(Tensor):
    data: list[Any] = Field(default=[], description="Row after row, unless it follows as bytes.")


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str = Field(description="The id of the model that answered.")
    id: str = Field(description="The request's, or empty.")
    parameters: dict[str, str] = {}
    outputs: list[Output]


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str] = Field(description="The id of the model that the name means now.")
    platform: str
    inputs: list[Tensor]
    outputs: list[Tensor]


class ServerState(BaseModel):
    live: bool = True
    ready: bool = True


class ModelState(BaseModel):
    name: str
    ready: bool = True
