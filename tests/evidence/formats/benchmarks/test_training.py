"""Synthetic samples: MLPerf logging 4, Megatron-LM 0.12, torchtitan 0.1, Transformers 4."""

import pytest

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
