"""The protocol's JSON objects. Unlike ours, they may hold fields that we do not know."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import Meta, Raw
from pydantic import BaseModel, Field, GetPydanticSchema, SkipValidation

HEADER_LENGTH = "Inference-Header-Content-Length"

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip
Parameters = dict[str, Any] | None


# A request is made of dataclasses, since both msgspec and pydantic read those.
@dataclass
class Input:
    name: Annotated[str, Field(description="A feature's name.")]
    shape: Annotated[
        list[Annotated[int, Field(ge=0), Meta(ge=0)]], Field(description="`[N]` or `[N, 1]`.")
    ]
    datatype: Annotated[Datatype, Field(description="Any type whose values the feature can take.")]
    parameters: Annotated[
        Parameters, Field(description="`binary_data_size`, if the values follow the JSON as bytes.")
    ] = None
    data: Annotated[
        Raw,
        GetPydanticSchema(lambda _, schema_of: schema_of(SkipValidation[list[Any] | None])),
        Field(description="One value for each row. null, NaN or empty text is unknown."),
    ] = None  # type: ignore[assignment]  # msgspec takes Raw in no union, and from no factory


@dataclass
class WantedOutput:
    name: Annotated[
        str, Field(description="`value`, `probabilities`, or any column of a `predict` job.")
    ]
    parameters: Annotated[Parameters, Field(description="`binary_data`: true or false.")] = None


@dataclass(kw_only=True)
class InferenceRequest:
    id: Annotated[str | None, Field(description="Given back in the response.")] = None
    parameters: Annotated[
        Parameters, Field(description="The options of `predict`, and `binary_data_output`.")
    ] = None
    inputs: Annotated[
        list[Input], Field(description="One tensor for each feature; others are ignored.")
    ]
    outputs: Annotated[list[WantedOutput] | None, Field(description="Default: all.")] = None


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
