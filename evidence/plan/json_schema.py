"""A plan's JSON Schema, for editors. `rackproof check` has the last word."""

from typing import Any

from evidence.plan.schema import Plan


def plan_schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {**dialect, **_as_typed(Plan.model_json_schema()), "title": "Rackproof plan"}


def _as_typed(node: Any) -> Any:
    """In YAML one item stands for a list of it, and text may look like a number."""
    if isinstance(node, list):
        return [_as_typed(one) for one in node]
    if not isinstance(node, dict):
        return node
    node = {key: _as_typed(value) for key, value in node.items()}
    if node.get("type") == "string":
        node["type"] = ["string", "number", "boolean", "null"]
    elif node.get("type") == "array" and "$ref" not in node.get("items", {}):
        return {"anyOf": [node, node.get("items", {})]}
    elif node.get("title") == "Stage" and node.get("type") == "object":
        node["type"] = ["object", "null"]
    return node
