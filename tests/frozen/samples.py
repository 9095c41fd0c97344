"""What each release stored and offered. A sample is never changed: `freeze.py` adds one."""

import argparse
import inspect
import json
from pathlib import Path
from zipfile import ZipFile

import evidence

HERE = Path(__file__).parent
SAMPLES = sorted(HERE.glob("[0-9]*"))


def rows_of(backup):
    """Each table's rows, and the files' hashes."""
    with ZipFile(backup) as zip_file:
        contents = json.loads(zip_file.read("backup.json"))
        lines = {name: zip_file.open(f"tables/{name}.jsonl") for name in contents["tables"]}
        tables = {name: list(map(json.loads, file)) for name, file in lines.items()}
    return tables, contents["files"]


def openapi():
    from drf_spectacular.generators import SchemaGenerator

    return json.loads(json.dumps(SchemaGenerator().get_schema(public=True), default=str))


def names():
    """The commands with their options, and the library's names with their parameters."""
    from acceptance import cli
    from rackproof_agent import cli as agent

    found = [*_options(cli._parser(), "rackproof"), *_options(agent._parser(), "rackproof-agent")]
    for name in evidence.__all__:
        value = getattr(evidence, name)
        own = inspect.signature(value).parameters if inspect.isfunction(value) else ()
        fields = [*getattr(value, "model_fields", ()), *getattr(value, "__dataclass_fields__", ())]
        found += [f"evidence.{name}", *(f"evidence.{name} {one}" for one in (*own, *fields))]
    return sorted(found)


def _options(parser, words):
    yield words
    for action in parser._actions:
        yield from (f"{words} {option}" for option in action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from _options(command, f"{words} {name}")
