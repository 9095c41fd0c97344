"""Plans to start from. They leave every threshold of performance blank."""

import json
import re
from importlib.resources import files

from evidence.plan.fields import Nodes

NAMES = (
    *("nvidia-server", "amd-server", "cloud-trial", "cluster"),
    *("recurring", "inference", "eval-interference"),
)


def source(name: str, nodes: Nodes | None = None) -> str:
    text = files(__name__).joinpath(f"{name}.yaml").read_text(encoding="utf-8")
    if nodes is None:
        return text
    line = f"  nodes: {json.dumps(nodes.written, ensure_ascii=False)}"
    return re.sub(r"^  nodes: .*", lambda _: line, text, count=1, flags=re.MULTILINE)


def purpose(name: str) -> str:
    return source(name).partition("\n")[0].removeprefix("# ")
