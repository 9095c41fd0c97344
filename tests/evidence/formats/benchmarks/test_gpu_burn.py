"""A synthetic sample in the layout of gpu-burn as of 2024."""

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
