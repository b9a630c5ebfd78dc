"""What the OpenAPI document cannot learn from the routes, since they read their bodies by hand."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from nullsight_api.errors import PROBLEM
from nullsight_core.schemas.jobs import (
    AnalysisRequest,
    OperatorRequest,
    Problem,
    ReconstructionRequest,
    TrainingRequest,
)
from nullsight_core.schemas.methods import OPTIONS

_SCHEMAS = "#/components/schemas/{model}"
_BINARY = {"type": "string", "format": "binary"}


def _reference(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": _SCHEMAS.format(model=model.__name__)}


ERRORS: dict[int | str, dict[str, Any]] = {
    "default": {"description": "An error", "content": {PROBLEM: {"schema": _reference(Problem)}}}
}


class Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add the models that routes read and write by hand, and the options of each method."""
        document = super().openapi()
        requests = (ReconstructionRequest, TrainingRequest, OperatorRequest, AnalysisRequest)
        bodies: list[type[BaseModel]] = [*requests, Problem, *OPTIONS.values()]
        _, schemas = models_json_schema([(model, "validation") for model in bodies], ref_template=_SCHEMAS)
        document["components"]["schemas"] |= schemas["$defs"]
        schemas["$defs"]["ReconstructionRequest"]["x-options"] = {
            method: _reference(model) for method, model in OPTIONS.items()
        }
        return document


def documented_json(model: type[BaseModel]) -> dict[str, Any]:
    """The OpenAPI entry of a body that `reading_json` reads."""
    return _entry({"application/json": {"schema": _reference(model)}})


def documented(model: type[BaseModel], *file_fields: str) -> dict[str, Any]:
    """The OpenAPI entry of a body that `reading` reads."""
    texts = {name: {"type": "string"} for name in model.model_fields}
    form = {
        "type": "object",
        "properties": texts | dict.fromkeys(file_fields, _BINARY),
        "required": [name for name, info in model.model_fields.items() if info.is_required()],
        "additionalProperties": _BINARY,
    }
    return _entry({"application/json": {"schema": _reference(model)}, "multipart/form-data": {"schema": form}})


def documented_raw() -> dict[str, Any]:
    """The OpenAPI entry of a body that `receiving` reads."""
    return _entry({"application/octet-stream": {"schema": _BINARY}})


def documented_query(model: type[BaseModel]) -> dict[str, Any]:
    """The OpenAPI entry of optional parameters that a route reads itself."""
    fields = model.model_json_schema()["properties"]
    return {"parameters": [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]}


def _entry(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}
