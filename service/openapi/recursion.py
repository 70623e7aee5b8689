"""Learners hold learners. As Pydantic writes that, the document trips the programs that read it."""

import json
import re
from typing import Any

_CHOICE = "Learner"


def simplified(document: dict[str, Any]) -> dict[str, Any]:
    choice: dict[str, Any] = {}

    def named(node: dict[str, Any]) -> dict[str, Any]:
        """The choice among learners is spelt out wherever it occurs, and Swagger UI would unfold
        it for every order of ensembles. Under one name, it is unfolded once."""
        members = node.get("discriminator", {})
        if members.get("propertyName") != "algorithm" or "auto" in members["mapping"]:
            return node
        choice.update(oneOf=node.pop("oneOf"), discriminator=node.pop("discriminator"))
        return node | {"$ref": f"#/components/schemas/{_CHOICE}"}

    simple: dict[str, Any] = json.loads(_with_twins_joined(document), object_hook=named)
    simple["components"]["schemas"][_CHOICE] = choice
    return simple


def _with_twins_joined(document: dict[str, Any]) -> str:
    """A schema that holds itself is listed twice, as X-Input and X-Output, although they are the
    same. Generators of clients then drop whatever refers to it."""
    text, schemas = json.dumps(document), document["components"]["schemas"]
    for name in {each.removesuffix("-Input") for each in schemas if each.endswith("-Input")}:
        sent, given = (json.dumps(schemas[f"{name}-{way}"]) for way in ("Input", "Output"))
        if sent.replace('-Input"', '-Output"') == given:
            text = re.sub(f'{name}-(Input|Output)"', f'{name}"', text)
    return text
