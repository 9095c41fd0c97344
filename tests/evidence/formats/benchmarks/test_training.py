"""Synthetic samples: MLPerf logging 4, Megatron-LM 0.12, torchtitan 0.1, Transformers 4."""

import json
from datetime import UTC, datetime

import pytest

from evidence.outputs import Ending, Severity

TITAN = "training-log/torchtitan.log"


def test_mlperf_times_the_run_once_however_many_ranks_log_it(sample):
    found = sample("mlperf-log/aborted.txt")

    assert found.quantities("mlperf.run_time") == [(60250, "ms")]
    assert found.values("mlperf.status") == ["fail"]
    assert found.values("mlperf.eval_accuracy") == [0.425]
    assert found.quantities("train.throughput", step=400) == [(21250.5, None)]


def test_two_mlperf_runs_are_timed_apart(read, source):
    first = source("mlperf-log/aborted.txt")

    found = read(
        "mlperf-log", first + first.replace("aborted", "success").replace("65250", "70000")
    )

    assert found.values("mlperf.run_time") == [60250, 65000]
    assert found.values("mlperf.status") == ["fail", "pass"]


def test_only_the_training_loss_is_a_loss(sample):
    found = sample("training-log/megatron.log")

    assert found.values("train.loss") == [9.125, None]
    assert found.quantities("train.step_time", step=20) == [(1190.5, "ms")]
    assert found.values("train.flop_rate", per="gpu") == [410.5, 431.5]
    assert found.values("train.nan_iterations") == [0, 2]


def test_a_step_counts_once_even_if_a_rank_prints_it_late(sample):
    found = sample(TITAN)

    assert found.values("train.throughput", per="gpu") == [12450, 12525]
    assert found.values("train.flop_rate", step=10) == [1010.25]
    assert found.quantities("train.memory", step=20) == [(41.25, "GiB")]


def test_steps_that_are_run_again_are_not_hidden(read, source):
    slower = source(TITAN).replace("12,", "2,")

    found = read("training-log", f"{source(TITAN)}Training starts at step 1\n{slower}")

    assert found.values("train.throughput", step=10) == [12450, 2450]


def test_trainer_state_leaves_out_other_losses(sample):
    found = sample("training-log/trainer_state.json")

    assert found.values("train.loss") == [1.875]
    assert found.quantities("train.throughput") == [(20.25, "samples/s")]


@pytest.mark.parametrize(
    ("line", "labels"),
    [
        ("iter 30: loss 2.7500, time 410.25ms, mfu -100.00%", {"step": "30"}),
        ("epoch 1, iteration 5/24 | global_step: 30 | reduced_train_loss: 2.75", {"step": "30"}),
        ("{'loss': 2.75, 'grad_norm': 1.5, 'epoch': 0.1}", {"sample": "1"}),
    ],
)
def test_other_frameworks_are_read(read, line, labels):
    (loss,) = read("training-log", f"{line}\n").all("train.loss")

    assert (loss["value"], loss["labels"]) == (2.75, labels)


@pytest.mark.parametrize(
    ("line", "errors"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory.", 1),
        ("RuntimeError: CUDA error: uncorrectable ECC error encountered", 1),
        ("SignalException: Process 41 got signal: 15", 0),
        ("Setting TORCH_NCCL_ASYNC_ERROR_HANDLING; errors will abort", 0),
    ],
)
def test_a_crash_is_an_error_but_a_planned_stop_is_not(read, line, errors):
    assert len(read("training-log", f"{line}\n").all("tool.error")) == errors


@pytest.mark.parametrize("rate", ["12", "12,", "12,4", "12,450"])
def test_a_rate_cut_at_its_thousands_comma_is_not_reported(read, rate):
    found = read("training-log", f"step: 10  loss: 8.125  tps: {rate}")

    assert (found.values("train.loss"), found.values("train.throughput")) == ([8.125], [])


def megatron(step, total=40, more="lm loss: 9.1E+00 | grad norm: 1.5", skipped=0, stamp=""):
    return (
        f"{stamp} iteration {step:8}/{total:8} | elapsed time per iteration (ms): 2000.0 | {more}"
        f" | number of skipped iterations: {skipped:3} | number of nan iterations:   0 |\n"
    )


def trainer(losses, more="", mean=None):
    lines = [f"{{'loss': {loss}, {more}'epoch': 0.5}}\n" for loss in losses]
    summary = (
        f"{{'train_runtime': 900.0, 'train_samples_per_second': 40.0, 'train_loss': {mean}}}\n"
    )
    return "".join(lines) + (summary if mean else "")


@pytest.mark.parametrize(
    ("stamp", "time"),
    [
        ("[2026-03-02 10:00:40]", "2026-03-02T10:00:40"),
        ("[titan] 2026-03-02 10:00:40,250 - root - INFO -", "2026-03-02T10:00:40.250000"),
        ("[NeMo I 2026-03-02 10:00:40 train:88]", "2026-03-02T10:00:40"),
        ("2026-03-02T15:00:40+05:00", "2026-03-02T10:00:40+00:00"),
        ("[2026-13-02 10:00:40]", None),
    ],
)
def test_a_stamped_step_is_timed(read, stamp, time):
    (step,) = read("training-log", megatron(1, stamp=stamp)).all("train.step_time")

    assert step.get("time") == time


def test_the_span_runs_from_set_up_to_the_last_step_and_not_to_the_launchers_farewell(read):
    steps = "".join(megatron(n, stamp=f"[2026-03-02 10:0{n}:00]") for n in (3, 4, 5))
    setup = "[after megatron is initialized] datetime: 2026-03-02 10:00:30\n"
    farewell = "[2026-03-02 10:35:00,000] [INFO] [launch.py:315] Killing subprocess 7\n"

    alone, whole = (read("training-log", log).coverage for log in (steps, setup + steps + farewell))

    assert (f"{alone.span.first:%M:%S}", f"{alone.span.last:%M:%S}") == ("02:00", "05:00")
    assert (f"{whole.span.first:%M:%S}", f"{whole.span.last:%M:%S}") == ("00:30", "05:00")
    assert (alone.span.seconds, whole.span.seconds, alone.ending) == (180, 270, Ending.OPEN)


def test_the_night_between_two_jobs_in_one_log_is_not_training_time(read):
    stamps = (f"[2026-03-0{day} 10:0{minute}:00]" for day in (1, 2) for minute in (1, 2, 3))
    log = "".join(megatron(n, stamp=stamp) for n, stamp in enumerate(stamps, start=1))

    assert read("training-log", log).coverage.span.seconds == 300


def test_unstamped_steps_show_how_long_the_job_ran(read):
    steps = "".join(map(megatron, (10, 20, 30, 40)))
    began, done = (
        f"[{what}] datetime: 2026-03-02 10:0{minute}:00\n"
        for what, minute in (("after dataloaders are built", 0), ("after training is done", 2))
    )

    dated = read("training-log", began + steps + done).coverage.span

    assert read("training-log", steps).coverage.span.seconds == 80
    assert dated.seconds == 120
    assert read("training-log", trainer([2.0], mean=2.0)).coverage.span.seconds == 900


@pytest.mark.parametrize(
    ("log", "ending"),
    [
        (megatron(10) + megatron(20), Ending.CUT),
        (megatron(10, 25) + megatron(20, 25), Ending.WHOLE),
        (
            megatron(10) + "[exiting program after 35.1 minutes] datetime: 2026-03-02 10:35:06\n",
            Ending.WHOLE,
        ),
        (
            megatron(10) + "W0302 api.py:704] Received 15 death signal, shutting down\n",
            Ending.WHOLE,
        ),
        ("  Total optimization steps = 1,000\n" + trainer([2.0]), Ending.CUT),
        ("  Total optimization steps = 1,000\n" + trainer([2.0], mean=2.0), Ending.WHOLE),
        (trainer([2.0]), Ending.OPEN),
    ],
)
def test_an_unstamped_log_is_cut_if_it_stops_short_without_a_word(read, log, ending):
    assert read("training-log", log).coverage.ending is ending


SKIPPED = {"more": "loss scale: 65536.0", "skipped": 1}


@pytest.mark.parametrize(
    "log",
    [
        "step: 30  loss:  nan  grad_norm:  2.5  tps: 12,450\n",
        "step: 30  loss: -nan  tps: 12,450\n",
        megatron(1) + megatron(2, more="grad norm: nan") + megatron(3),
        "".join(megatron(n, **(SKIPPED if n > 7 else {})) for n in range(1, 11)),
        "".join(megatron(n, **(SKIPPED if n < 8 else {})) for n in range(1, 11)),
        trainer([6.2] * 5) + trainer([6.2] * 3, "'grad_norm': nan, "),
        trainer([6.2, 0.0]),
    ],
)
def test_a_job_that_stopped_learning_has_failed(read, log):
    (problem,) = read("training-log", log).problems()

    assert (problem.severity, problem.metrics) == (Severity.FAILED, None)


@pytest.mark.parametrize(
    "log",
    [
        "".join(megatron(n, **(SKIPPED if n < 9 else {})) for n in range(1, 41)),
        trainer([6.2] * 3) + trainer([6.1], "'grad_norm': inf, "),
        trainer([0.5, 0.02, 0.0001, 0.0], mean=0.13),
        trainer([0.0, 0.0], "'grad_norm': 0.4, "),
        trainer([11.0, 2.0, 1.5], mean=1.6),
        "step: 30  loss: -1.0000  tps: 12,450\n",
    ],
)
def test_odd_but_healthy_training_raises_no_problem(read, log):
    assert read("training-log", log).problems() == []


def test_the_trainers_zero_for_nan_is_no_loss(read):
    log = trainer([6.2]) + trainer([0.0, 0.0], "'grad_norm': nan, ")
    history = [{"loss": 6.2, "step": 1}, {"loss": 0.0, "grad_norm": float("nan"), "step": 2}]
    state = read("training-log", json.dumps({"global_step": 2, "log_history": history}))

    assert read("training-log", log).values("train.loss") == [6.2, None, None]
    assert state.values("train.loss") == [6.2, None]
    assert state.problems(Severity.FAILED)


@pytest.mark.parametrize(
    "log",
    [
        "  Continuing training from global step 800\n" + trainer([2.0], mean=2.0),
        trainer([2.0] * 10, mean=0.4),
    ],
)
def test_a_resumed_trainers_rate_is_doubted_whether_or_not_it_says_so(read, log):
    (problem,) = read("training-log", log).problems()

    assert problem.metrics == {"train.throughput"}


def test_a_checkpoint_from_midway_is_cut(read):
    state = {"global_step": 5, "max_steps": 9, "log_history": [{"loss": 2.0, "step": 5}]}

    assert read("training-log", json.dumps(state)).is_cut_off


def test_a_figure_that_another_rank_ran_into_is_left_out_by_name(read):
    found = read("training-log", megatron(40).replace("2000.0", "20saving checkpoint"))

    assert [one.metrics for one in found.problems(Severity.LEFT_OUT)] == [{"train.step_time"}]


def test_forks_of_megatron_are_read(read):
    neox = "[2026-03-02 10:00:00] samples/sec: 12.5 | iteration 4/ 4 | lm_loss: 2.5 |\n"
    primus = megatron(40).replace("2000.0", "1460.8/1450.4")

    assert read("training-log", neox).values("train.throughput") == [12.5]
    assert read("training-log", primus).values("train.step_time") == [1460.8]


@pytest.mark.parametrize(("fp8", "precision"), [("None", "bf16"), ("hybrid", "fp8")])
def test_set_up_lines_say_where_and_how_the_job_ran(read, fp8, precision):
    found = read(
        "training-log",
        "[launch.py:145:main] WORLD INFO DICT: {'rack-1': [0, 1], 'rack-2': [4]}\n"
        "rack-3:41:77 [0] NCCL INFO comm 0x1 rank 0 nranks 3\n"
        "using world size: 3, data-parallel size: 3\n"
        f"  fp8 .................. {fp8}\n"
        "  global_batch_size .... 256\n"
        "  params_dtype ......... torch.bfloat16\n",
    )

    assert found.coverage.hosts == ("rack-1", "rack-2", "rack-3")
    assert [(host, card.index) for host, card in found.coverage.cards] == [
        ("rack-1", "0"),
        ("rack-1", "1"),
        ("rack-2", "4"),
    ]
    assert found.values("train.ranks") == [3]
    assert (found.settings["precision"], found.settings["batch"]) == (precision, "256")


def test_mlperf_is_dated_by_its_events(read, source):
    log = source("mlperf-log/aborted.txt").replace('ms": 1000,', 'ms": 01000,')
    log = log.replace('ms": 50', 'ms": 050').replace('ms": ', 'ms": 17724456')

    found = read("mlperf-log", log)

    assert found.coverage.span.first.replace(microsecond=0) == datetime(
        2026, 3, 2, 10, 0, 1, tzinfo=UTC
    )
    assert found.all("train.throughput")[0]["time"] == "2026-03-02T10:00:35+00:00"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("0.425", "NaN", "is NaN"),
        ('{"status": "aborted"}', "{}", "does not say that the run reached its target"),
        ("run_start", "epoch_start", "without its run_start"),
    ],
)
def test_an_mlperf_run_must_show_that_it_was_sound(sample, old, new, complaint):
    assert complaint in sample("mlperf-log/aborted.txt", old, new).warnings
