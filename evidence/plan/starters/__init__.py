"""Plans to start from. They leave every threshold of performance blank."""

from importlib.resources import files

NAMES = (
    *("nvidia-server", "amd-server", "cloud-trial", "cluster"),
    *("recurring", "inference", "eval-interference"),
)


def source(name: str) -> str:
    return files(__name__).joinpath(f"{name}.yaml").read_text(encoding="utf-8")


def purpose(name: str) -> str:
    return source(name).partition("\n")[0].removeprefix("# ")
