"""A synthetic sample in the layout of gpu-burn as of 2024."""

from datetime import UTC, datetime

import pytest

NAME = "gpu-burn/two-cards.log"
FIRST, SECOND = (
    "GPU-00000000-aaaa-4000-8000-000000000000",
    "GPU-11111111-bbbb-4000-8000-000000000000",
)
ONE_CARD = (
    "100.0%  proc'd: 90 (40100 Gflop/s)   errors: 0   temps: 35 C\nTested 1 GPUs:\nGPU 0: OK\n"
)


def test_each_column_is_tied_to_its_card(sample):
    found = sample(NAME)

    assert found.values("burn.rate", gpu=1, uuid=SECOND) == [None, 40750, 40600]
    assert found.values("burn.errors", gpu=1) == [0, 17, 0]
    assert found.values("burn.temperature", progress="10.0") == [41, None]
    assert found.values("burn.status", uuid=FIRST) == ["pass"]
    assert found.values("burn.status", uuid=SECOND) == ["fail"]
    assert found.values("tool.error") == []


def test_a_dead_card_does_not_keep_its_last_rate(sample):
    alive = "1200 (41100 Gflop/s) - 1080 (40600 Gflop/s)   errors: 0 - 0"
    found = sample(
        NAME, alive, "-1 (41250 Gflop/s) - 1080 (40600 Gflop/s)   errors: -1  (DIED!)- 0"
    )

    assert found.values("burn.rate", progress="100.0") == [None, 40600]
    assert found.values("burn.errors", progress="100.0") == [None, 0]
    assert [error["labels"]["uuid"] for error in found.all("tool.error")] == [FIRST]
    assert found.values("burn.status", gpu=0) == ["pass"]


def test_ok_for_a_card_that_did_nothing_comes_with_an_error(sample):
    found = sample(NAME, "1200 (41100 Gflop/s)", "0 (0 Gflop/s)")

    assert found.values("tool.error", gpu=0) == ["GPU 0: OK, but it processed nothing"]


def test_ok_after_a_failed_start_comes_with_the_error(read):
    found = read("gpu-burn", "Couldn't init a GPU test: no memory\nTested 1 GPUs:\n\tGPU 0: OK\n")

    assert found.values("burn.status") == ["pass"]
    assert found.values("tool.error") == ["Couldn't init a GPU test: no memory"]


def test_burning_one_chosen_card_does_not_credit_card_zero(read, source):
    header = source(NAME).partition("\r")[0]

    found = read("gpu-burn", f"{header}Initialized device 1 with 46068 MB\n{ONE_CARD}")

    assert found.values("burn.status", gpu=1, uuid=SECOND) == ["pass"]
    assert found.values("burn.temperature") == []


def test_a_card_that_cuda_renumbered_gets_no_uuid(read, source):
    header = source(NAME).partition("\r")[0]

    found = read("gpu-burn", f"{header}Initialized device 0 with 46068 MB\n{ONE_CARD}")

    assert found.all("burn.status")[0]["labels"] == {"gpu": "0"}


def test_two_burns_in_one_file_are_both_read(read, source):
    assert read("gpu-burn", source(NAME) * 2).values("burn.status", uuid=SECOND) == ["fail"] * 2


def test_time_stamps_on_only_some_lines_hide_no_verdict(sample):
    found = sample(NAME, "\n", "\n2026-03-02T10:00:00+05:00 ")

    assert found.values("burn.status", uuid=SECOND) == ["fail"]


def burn(count_at, *, seconds=1800, step=1, first=None, header=True, dates=()):
    """A synthetic log of a steady card and one whose work count is `count_at(percent)`."""
    lines = [f"Burning for {seconds} seconds."] if header else []
    for percent in range(first or step, 101, step):
        lines.append(
            f"{percent}.0%  proc'd: {percent * 840} (51000 Gflop/s) - {count_at(percent)} "
            "(50000 Gflop/s)   errors: 0 - 0   temps: 60 C - 61 C"
        )
        lines += [f"\tSummary at:   {date}" for at, date in dates if at == percent]
    return "\n".join([*lines, "Tested 2 GPUs:", "\tGPU 0: OK", "\tGPU 1: OK", ""])


def steady(percent):
    return percent * 840


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(("step", "stop"), [(1, 1), (1, 10), (1, 94), (10, 30), (10, 60)])
def test_a_rate_repeated_for_a_hung_card_is_no_reading(read, step, stop, header):
    found = read("gpu-burn", burn(lambda at: steady(min(at, stop)), step=step, header=header))

    rates = found.values("burn.rate", gpu=1)
    assert rates == [50000] * (stop // step) + [None] * ((100 - stop) // step)
    assert [problem.labels for problem in found.problems("failed")] == [{"gpu": "1"}]
    assert None not in found.values("burn.rate", gpu=0)


def test_the_stated_batch_shows_a_late_hang_in_a_terminals_few_lines(read):
    log = burn(lambda at: steady(min(at, 90)), step=10)

    assert read(
        "gpu-burn", f"Results are 8 bytes, thus performing 280 iterations\n{log}"
    ).problems()


@pytest.mark.parametrize(
    "count_at",
    [
        lambda at: steady(at if at < 40 else max(40, at - 20)),
        lambda at: steady(max(0, at - 70)),
    ],
    ids=["pause", "late start"],
)
def test_a_card_that_sat_out_part_of_the_burn_is_doubted(read, count_at):
    assert [p.labels for p in read("gpu-burn", burn(count_at)).problems()] == [{"gpu": "1"}]


@pytest.mark.parametrize("batch", [1, 3, 9, 30, 60])
def test_a_slow_card_whose_batches_take_long_is_healthy(read, batch):
    found = read("gpu-burn", burn(lambda at: at // batch * 50))

    assert found.problems() == []
    assert found.values("burn.rate", gpu=1)[batch:] == [50000] * (100 - batch)


def test_ok_without_a_finished_batch_shows_nothing(read):
    assert read("gpu-burn", "Burning for 60 seconds.\nTested 1 GPUs:\nGPU 0: OK\n").problems()


def test_a_burn_states_its_length_cards_and_date(sample):
    coverage = sample(NAME, "done", "Burning for 30 seconds.\ndone").coverage

    assert coverage.span.seconds == 30
    assert coverage.span.first == datetime(2026, 3, 2, 10, 0, 15, tzinfo=UTC)
    assert [card.uuid for _, card in coverage.cards] == [FIRST, SECOND]
    assert coverage.ending == "whole"


def test_a_burn_that_states_no_length_is_timed_by_its_summaries(read):
    dates = [(10, "Mon Mar  2 04:00:00 PM CST 2026"), (90, "Mon Mar  2 04:00:48 PM CST 2026")]

    span = read("gpu-burn", burn(steady, header=False, dates=dates)).coverage.span

    assert (span.seconds, span.first.isoformat()) == (60, "2026-03-02T16:00:00")


def test_burns_add_up_only_on_the_same_card(read):
    def on(*devices):
        start = "Burning for 60 seconds.\nInitialized device {} with 46068 MB\n"
        return read("gpu-burn", "".join(start.format(n) + ONE_CARD for n in devices))

    assert on(1, 1).coverage.span.seconds == 120
    assert on(1, 2).coverage.span.seconds == 60


def test_a_burn_that_stops_early_covers_only_its_part(read):
    start = burn(steady).partition("31.0%")[0]

    assert read("gpu-burn", start).coverage.span.seconds == 540
    assert read("gpu-burn", start).coverage.ending == "cut"
    assert read("gpu-burn", f"{start}GPU 0: OK\nGPU 1: OK\n").coverage.ending == "cut"


def test_the_tail_of_a_burn_vouches_for_its_verdict_but_not_its_rates(read):
    (problem,) = read("gpu-burn", burn(steady, first=95)).problems()

    assert "burn.rate" in problem.metrics
    assert "burn.status" not in problem.metrics


def test_one_unnamed_card_is_not_all_that_are_listed(read, source):
    header = source(NAME).partition("\r")[0]

    assert len(read("gpu-burn", header + ONE_CARD).coverage.cards) == 1


@pytest.mark.parametrize(
    ("using", "settings"),
    [
        ("FLOATS", {"precision": "fp32"}),
        ("DOUBLES, using Tensor Cores", {"precision": "fp64"}),
        ("FLOATS, using Tensor Cores", {}),
    ],
)
def test_a_burn_states_its_precision_where_that_is_certain(read, using, settings):
    start = f"Initialized device 0 with 46068 MB of memory, using {using}\n"

    assert read("gpu-burn", start + ONE_CARD).settings == settings
