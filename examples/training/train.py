"""A small real training job for a CPU: a network that learns a wave, with momentum and checkpoints.

It prints a measurement table, and tells the agent when it saves, resumes and does useful work.
"""

import argparse
import hashlib
import json
import math
import random
import subprocess
import time
from datetime import datetime, timezone
from pathlib import Path

HIDDEN, BATCH, STEPS, SAVE_EVERY = 48, 256, 200, 50
Row = list[float]


def mark(event: str, **state: object) -> None:
    words = [f"{key}={value}" for key, value in state.items()]
    subprocess.run(["rackproof-agent", "mark", event, *words], check=True)


def batch_at(position: int) -> Row:
    return [random.Random(place).uniform(-2, 2) for place in range(position, position + BATCH)]


def loss_and_gradient(weights: list[Row], batch: Row) -> tuple[float, list[Row]]:
    loss, gradient = 0.0, [[0.0] * 3 for _ in weights]
    for x in batch:
        hidden = [math.tanh(slope * x + bias) for slope, bias, _ in weights]
        error = sum(h * unit[2] for h, unit in zip(hidden, weights)) - math.sin(2 * x)
        loss += error**2 / BATCH
        for h, unit, own in zip(hidden, weights, gradient):
            inner = error * unit[2] * (1 - h * h)
            own[:] = own[0] + inner * x, own[1] + inner, own[2] + error * h
    return loss, gradient


def described(state: dict) -> dict[str, object]:
    return {
        "step": state["step"],
        "optimizer": hashlib.sha256(json.dumps(state["momentum"]).encode()).hexdigest()[:16],
        "data_position": state["position"],
        "loss": loss_and_gradient(state["weights"], batch_at(-BATCH))[0],
    }


def train(checkpoint: Path, resume: bool) -> None:
    chance = random.Random(0)
    weights = [[chance.gauss(0, 1), chance.gauss(0, 1), 0.0] for _ in range(HIDDEN)]
    state = {"step": 0, "position": 0, "weights": weights, "momentum": [[0.0] * 3] * HIDDEN}
    if resume:
        state = json.loads(checkpoint.read_text())
        mark("resumed", **described(state))
    else:
        print("metric,value,unit,step,time")
    first = state["step"] + 1
    for step in range(first, STEPS + 1):
        began = time.perf_counter()
        batch = batch_at(state["position"])
        loaded = time.perf_counter()
        loss, gradient = loss_and_gradient(state["weights"], batch)
        state["momentum"] = [
            [0.9 * old + new / BATCH for old, new in zip(*pair)]
            for pair in zip(state["momentum"], gradient)
        ]
        state["weights"] = [
            [weight - 0.02 * push for weight, push in zip(*pair)]
            for pair in zip(state["weights"], state["momentum"])
        ]
        state["step"], state["position"] = step, state["position"] + BATCH
        seconds, now = time.perf_counter() - began, datetime.now(timezone.utc).isoformat()
        figures = {
            "loss": f"{loss},",
            "throughput": f"{BATCH / seconds:.1f},samples/s",
            "step_time": f"{seconds:.6f},s",
            "data_time": f"{loaded - began:.6f},s",
        }
        rows = (f"train.{name},{cells},{step},{now}\n" for name, cells in figures.items())
        print("".join(rows), end="", flush=True)
        if step == first:
            mark("first-useful-step")
        if step % SAVE_EVERY == 0:
            mark("checkpoint", **described(state))
            checkpoint.with_suffix(".new").write_text(json.dumps(state))
            checkpoint.with_suffix(".new").replace(checkpoint)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.json"))
    parser.add_argument("--resume", action="store_true")
    train(**vars(parser.parse_args()))
