"""Synthetic samples in the layouts of the CUDA 12 p2p sample and nvbandwidth 0.7."""

P2P = "p2p-bandwidth-latency/two-cards.txt"
PRINTED = "nvbandwidth/two-cards.txt"


def test_p2p_rows_are_sources(sample):
    found = sample(P2P)

    assert found.values("p2p.bandwidth", src=1, dst=0, direction="unidirectional") == [11.75]
    assert found.values("p2p.bandwidth", src=0, dst=1, peer_access="disabled") == [18.25]
    assert found.values("p2p.latency", src=1, dst=0, side="gpu") == [12.65]
    assert found.values("p2p.latency", src=1, dst=0, side="cpu") == [6.35]
    assert found.values("p2p.access", src=1, dst=0) == [0]


def test_p2p_indices_are_tied_to_bus_addresses(sample):
    assert [o["labels"] for o in sample(P2P).all("gpu.model")] == [
        {"gpu": "0", "bus_id": "0000:07:00.0"},
        {"gpu": "1", "bus_id": "0001:ca:00.0"},
    ]


def test_a_row_that_lost_a_cell_is_not_shifted(sample):
    found = sample(P2P, "  11.75 702.50", " 702.50")

    assert found.values("p2p.bandwidth", src=1, direction="unidirectional") == []
    assert [problem.line for problem in found.problems("left_out")] == [14]


def test_nvbandwidth_follows_its_arrow(sample):
    found = sample(PRINTED)

    assert found.values("nvbandwidth.bandwidth", test="device_to_host_memcpy_ce", gpu=1) == [13.5]
    write = {"test": "device_to_device_memcpy_write_ce"}
    assert found.values("nvbandwidth.bandwidth", src=1, dst=0, **write) == [21.25]
    assert found.values("nvbandwidth.bandwidth", src=0, dst=0, **write) == [None]
    assert found.values("nvbandwidth.bandwidth", src=0, dst=1, part="total") == [40.5]
    assert found.quantities("nvbandwidth.latency", gpu=1) == [(745.75, "ns")]
    assert found.values("nvbandwidth.sum") == [39.75, 44, 82]


def test_a_bare_waiver_is_not_pinned_on_the_test_before_it(sample):
    (status,) = sample(PRINTED).all("nvbandwidth.status")

    assert (status["value"], status["labels"]) == ("skip", {})


def test_nvbandwidth_json_keeps_three_appended_matrices_apart(sample):
    cells = sample("nvbandwidth/two-cards.json").all("nvbandwidth.bandwidth", src=0, dst=1)

    assert [(o["labels"]["part"], o["value"], o["line"]) for o in cells] == [
        ("write1", 20.25, 8),
        ("write2", 19.25, 9),
        ("total", 39.5, 10),
    ]


def test_passed_beside_an_error_reports_both(sample):
    found = sample("nvbandwidth/two-cards.json")

    assert found.values("nvbandwidth.status") == ["pass", "skip", "pass"]
    assert len(found.all("tool.error", test="device_local_copy")) == 1


def test_p2p_states_its_cards_with_or_without_a_banner(read, sample, source):
    matrices = source(P2P).partition("Connectivity Matrix")[2].partition("Uni")
    fragment = read("p2p-bandwidth-latency", "".join(matrices[1:]))

    assert [card.bus_id for _, card in sample(P2P).coverage.cards] == [
        "0000:07:00.0",
        "0001:ca:00.0",
    ]
    assert [card.index for _, card in fragment.coverage.cards] == ["0", "1"]
    assert (sample(P2P).coverage.ending, fragment.coverage.ending) == ("whole", "open")


def test_a_corrupt_copy_speaks_against_every_nvbandwidth_test(read, source):
    abort = "Running device_local_copy.\n Invalid value when checking the pattern at 0x7f00\n"

    found = read("nvbandwidth", source(PRINTED) + abort)

    assert any(not p.labels and p.metrics is None for p in found.problems("failed"))


def test_nvbandwidth_states_its_host_wherever_it_prints_one(sample):
    ranks = sample(PRINTED, "Device 1:", "Process 1 (rack-2): device 0:")

    assert sample(PRINTED).coverage.hosts == ()
    assert sample(PRINTED, "Device 0:", "rack-1\nDevice 0:").coverage.hosts == ("rack-1",)
    assert sample("nvbandwidth/two-cards.json").coverage.hosts == ("rack-1",)
    assert ranks.coverage.cards[1].host == "rack-2"
