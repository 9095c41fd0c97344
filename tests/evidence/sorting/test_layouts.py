"""Which node each file goes to."""

import pytest

from evidence.errors import InvalidDocument
from evidence.inspection.delivery import PlacedBy
from tests.evidence.formats.saving import prefixed
from tests.evidence.sorting.deliveries import XID, Server, nodes_of, sort

NUMBERS = (1, 2, 3)
ANONYMOUS = ("dmesg", "ibstat")
WITH_CARDS = ("dmesg", "smi", "burn")
WITH_HOSTS = ("dmesg", "smi", "journal", "nccl")


def laid_out(pattern, tests, host="gpu{n:02}", numbers=NUMBERS):
    """Each file's content, and the number of its server."""
    files, owners = {}, {}
    for n in numbers:
        server = Server(n, host.format(n=n))
        for at, test in enumerate(tests):
            fields = {"n": n, "test": test, "word": ("alpha", "bravo", "zeus")[(n - 1) % 3]}
            fields |= {
                "odd": ("foo", "bar", "baz", "qux")[at],
                "at": at,
                "before": n - 1,
                "half": n // 2,
            }
            path = pattern.format(**fields)
            files[path], owners[path] = getattr(server, test)(), fields
    return files, owners


@pytest.mark.parametrize("tests", [ANONYMOUS, WITH_CARDS])
@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("PO-4471/rack3/2026-09-14/gpu{n:02}/run2/logs/{test}.txt", "gpu{n:02}"),
        ("acme2026/rack{half}/n{n:03}/{odd}{at}.log", "n{n:03}"),
        ("FAT results/{test}/dgx-10{n}.log", "dgx-10{n}"),
        ("{odd}/t{at}/mi3-0{n}.out", "mi3-0{n}"),
        ("mi3-0{n}_{test}_20260914.txt", "mi3-0{n}"),
        ("2026-09-14T10-3{n}-00_{test}-h100-node-0{n}.txt", "h100-node-0{n}"),
        ("{odd}-gpu0{n}.txt", "gpu0{n}"),
        ("hgx-b0{n}-{odd}-4711{n}.txt", "hgx-b0{n}"),
        ("{test}.r01-n0{n}.dc2.example.com.log", "r01-n0{n}"),
        ("Node {n}/{test} (1).txt", "Node-{n}"),
        ("DGX-H100/gpu_0{n}_{test}.txt", "gpu_0{n}"),
        ("gpu-order-17/gpu{n}/{test}.txt", "gpu{n}"),
        ("gpu{n}/{test}.txt", "gpu{n}"),
        ("H100/a10{before}/{test}.txt", "a10{before}"),
        ("logs/{word}/{test}.txt", "{word}"),
        ("{test}_{word}.txt", "{word}"),
        ("10.0.4.{n}/{test}.txt", "10.0.4.{n}"),
        ("batch 2/0{n}/{test}.txt", "0{n}"),
        ("7{word}X{n}/{test}.txt", "7{word}X{n}"),
        ("rack{n}/node01/{test}.txt", "rack{n}-node01"),
        ("rack3-node0{n}/before/{test}.txt", "rack3-node0{n}"),
    ],
)
def test_a_path_names_the_node(tmp_path, pattern, name, tests):
    files, owners = laid_out(pattern, tests)

    assert nodes_of(sort(tmp_path, files)) == {p: name.format(**own) for p, own in owners.items()}


@pytest.mark.parametrize(
    ("pattern", "host", "name"),
    [
        ("SN77{n}X/{test}.txt", "hgx-{n}", "hgx-{n}"),
        ("10.0.4.{n}/{test}.txt", "hgx-{n}", "hgx-{n}"),
        ("upload ({n})/logs/{test}.txt", "hgx-{n}", "hgx-{n}"),
        ("GPU_{n}/{test}.txt", "gpu-0{n}", "gpu-0{n}"),
        ("{test}/GPU0{n}.txt", "gpu0{n}.dc.example.com", "gpu0{n}"),
        ("test-burn-{n}_{test}.txt", "test-burn-{n}", "test-burn-{n}"),
        ("n0{n}/{test}.txt", "localhost", "n0{n}"),
        ("n0{n}/{test}.txt", "ubuntu", "n0{n}"),
        ("n0{n}/{test}.txt", "golden-image", "n0{n}"),
        ("n0{n}/{test}.txt", "n01", "n0{n}"),
        ("files ({n})/{test}.txt", "acme-frankfurt-r4n2{n}", "acme-frankfurt-r4n2{n}"),
        ("n0{n}/{test}.txt", "3f9a1c07be5{n}", "n0{n}"),
        ("n0{n}/{test}.txt", "nccl-test-worker-{n}", "n0{n}"),
        ("node{n}/{test}.txt", "ip-10-0-4-{n}", "node{n}"),
    ],
)
def test_a_hostname_outranks_the_path_if_it_is_the_machines_own(tmp_path, pattern, host, name):
    files, owners = laid_out(pattern, WITH_HOSTS, host)
    delivery = sort(tmp_path, files)

    assert nodes_of(delivery) == {path: name.format(**own) for path, own in owners.items()}
    assert not delivery.doubts


def test_a_container_around_a_benchmark_does_not_rename_its_node(tmp_path):
    files, owners = laid_out("n{n}/{test}.txt", ("dmesg", "nccl"), "pytorch-{n}")

    assert nodes_of(sort(tmp_path, files)) == {p: f"n{own['n']}" for p, own in owners.items()}


@pytest.mark.parametrize("pattern", ["{host}/gpu{card}/burn.log", "burn/{host}_gpu{card}.log"])
@pytest.mark.parametrize("host", ["gpu0{n}", "n0{n}", "gpu-{n}"])
def test_cards_are_no_nodes(tmp_path, pattern, host):
    servers = [Server(n, host.format(n=n)) for n in NUMBERS]
    files = {f"{one.host}/journal.txt": one.journal() for one in servers}
    owners = {path: path.partition("/")[0] for path in files}
    for one, card in ((one, card) for one in servers for card in (0, 1)):
        path = pattern.format(host=one.host, card=card)
        files[path], owners[path] = one.burn([card]), one.host

    assert nodes_of(sort(tmp_path, files)) == owners


@pytest.mark.parametrize(
    ("more", "name"),
    [({}, "server"), ({"journal.txt": Server(1, "zeus").journal()}, "zeus")],
)
def test_a_single_server_needs_no_name(tmp_path, more, name):
    one = Server(1)
    files = {f"gpu{card}/burn.log": one.burn([card]) for card in (0, 1)}
    files |= {f"run{n}/dmesg.txt": one.dmesg(*[XID] * n) for n in (1, 2)}
    files |= {f"x{n}/burn.txt": one.burn() for n in (1, 2)}
    files |= {"PO-4471/smi.csv": one.smi(), "net/ibstat_mlx5_0.txt": one.ibstat(), **more}

    assert set(nodes_of(sort(tmp_path, files)).values()) == {name}


@pytest.mark.parametrize(
    ("pattern", "test", "host"),
    [
        ("dmesg ({n}).txt", "dmesg", ""),
        ("logs/dmesg.{n}", "dmesg", ""),
        ("nccl ({n}).log", "nccl", "localhost"),
        ("lot7/smi ({n}).csv", "smi", ""),
        ("run{n}/smi.csv", "smi", ""),
        ("nvidia-bug-report ({n}).log", "bug_report", "ubuntu"),
        ("nvidia-bug-report ({n}).log", "bug_report", "golden-image"),
    ],
)
def test_machines_without_names_are_not_taken_for_one(tmp_path, pattern, test, host):
    delivery = sort(tmp_path, laid_out(pattern, [test], host)[0])

    assert (delivery.nodes, delivery.runs) == ((), ())
    assert all("node" in file.remark for file in delivery.files)


@pytest.mark.parametrize(
    "path",
    [
        *("dmesg.txt", "logs/dmesg.txt", "run2/dmesg.txt", "PO-4471/dmesg.txt", "rack3/dmesg.txt"),
        *("2026-09-14/dmesg.txt", "spare/dmesg.txt", "xyz9/dmesg.txt", "gpu01-03/dmesg.txt"),
        "switch1/dmesg.txt",
    ],
)
def test_a_file_that_cannot_be_placed_is_listed_and_in_no_run(tmp_path, path):
    files, _ = laid_out("gpu{n:02}/{test}.txt", WITH_CARDS)
    delivery = sort(tmp_path, files | {path: Server(9).dmesg(XID)})

    assert delivery.nodes == ("gpu01", "gpu02", "gpu03")
    assert [(f.path, f.remark) for f in delivery.files if not f.nodes] == [
        (path, "Neither it nor its path names a node.")
    ]
    assert path not in delivery.origins.values()


def test_cards_tie_an_anonymous_file_to_its_node(tmp_path):
    files, _ = laid_out("gpu{n:02}/{test}.txt", WITH_CARDS)
    again = Server(2)
    again.burn()
    delivery = sort(tmp_path, files | {"again/burn.log": again.burn(), "x.log": Server(9).burn()})

    assert (nodes_of(delivery)["again/burn.log"], nodes_of(delivery)["x.log"]) == ("gpu02", "")


def test_cards_join_a_folder_named_by_serial_to_its_host(tmp_path):
    files = laid_out("report ({n}).log", ["bug_report"])[0]
    files |= laid_out("SN77{n}X/{test}.txt", ("burn", "ibstat"))[0]

    assert sort(tmp_path, files).nodes == ("gpu01", "gpu02", "gpu03")


def test_names_that_differ_only_in_a_zero_are_two_nodes_side_by_side(tmp_path):
    files = {f"{name}/dmesg.txt": Server(n).dmesg() for n, name in enumerate(["gpu-1", "gpu-01"])}

    assert set(sort(tmp_path, files).nodes) == {"gpu-1", "gpu-01"}


def test_servers_whose_files_are_all_copies_stay_apart(tmp_path):
    files = {f"gpu0{n}/{t}.txt": getattr(Server(1), t)() for n in NUMBERS for t in WITH_CARDS}

    assert sort(tmp_path, files).nodes == ("gpu01", "gpu02", "gpu03")


def test_a_node_with_nothing_readable_is_still_a_node(tmp_path):
    files, _ = laid_out("gpu{n:02}/{test}.txt", WITH_CARDS)
    delivery = sort(
        tmp_path, files | {"gpu04/dmesg.txt": "", "photos/IMG_0042.jpg": b"\xff\xd8\1\2"}
    )

    assert delivery.nodes == ("gpu01", "gpu02", "gpu03", "gpu04")


def test_a_host_that_did_not_answer_pdsh_is_still_a_node(tmp_path):
    lines = "".join(prefixed(f"cn0{n}: ", Server(n).dmesg()) for n in NUMBERS)
    lines += "pdsh@login01: cn04: ssh exited with exit code 255\n"

    assert sort(tmp_path, {"all.txt": lines}).nodes == ("cn01", "cn02", "cn03", "cn04")


@pytest.mark.parametrize("test", ["nccl", "burn", "journal"])
@pytest.mark.parametrize("pattern", ["gpu{n:02}/{test}.txt", "SN77{n}X/{test}.txt"])
def test_another_nodes_file_is_held_against_the_node_it_is_filed_under(tmp_path, pattern, test):
    files, _ = laid_out(pattern, ("smi", "burn", "journal", "nccl"))
    copy = pattern.format(n=3, test=test)
    files[copy] = files[pattern.format(n=2, test=test)]
    delivery = sort(tmp_path, files)

    assert delivery.nodes == ("gpu01", "gpu02", "gpu03")
    assert [(one.nodes, one.source.file) for one in delivery.doubts] == [(("gpu03",), copy)]
    assert copy not in delivery.origins.values()


def test_a_file_of_a_machine_that_was_not_delivered_makes_no_node(tmp_path):
    files, _ = laid_out("gpu{n:02}/{test}.txt", WITH_HOSTS)
    delivery = sort(tmp_path, files | {"gpu03/nccl.txt": Server(99).nccl()})

    assert delivery.nodes == ("gpu01", "gpu02", "gpu03")
    assert [one.nodes for one in delivery.doubts] == [("gpu03",)]


def test_jobs_and_pairs_are_runs_of_all_their_nodes(tmp_path):
    files, _ = laid_out("gpu{n:02}/{test}.txt", ANONYMOUS)
    job = Server(1).nccl("gpu01.example.com", "gpu03.example.com")
    files |= {"gpu01/all.log": job, "gpu03/all.log": job, "pods.log": Server(2).nccl("a-0", "a-1")}
    files |= {
        "ib/gpu02-gpu01.txt": Server(2).perftest(),
        "gpu01/to_gpu03.txt": Server(1).perftest(),
    }
    delivery = sort(tmp_path, files)

    shared = [run for run in delivery.runs if len(run.description.hosts) > 1]
    assert {(r.description.stage, r.description.hosts, len(r.files)) for r in shared} == {
        ("node_pairs", ("gpu02", "gpu01"), 1),
        ("node_pairs", ("gpu01", "gpu03"), 2),
    }
    assert (delivery.nodes, nodes_of(delivery)["pods.log"]) == (("gpu01", "gpu02", "gpu03"), "")


def test_a_person_corrects_a_files_node(tmp_path):
    files, _ = laid_out("gpu{n:02}/{test}.txt", ANONYMOUS)
    corrections = {"dmesg.txt": "GPU02", "gpu01/ibstat.txt": "none"}
    delivery = sort(tmp_path, files | {"dmesg.txt": Server(2).dmesg(XID)}, corrections=corrections)

    assert {f.path: f.nodes for f in delivery.files if f.placed_by is PlacedBy.PERSON} == {
        "dmesg.txt": ("gpu02",),
        "gpu01/ibstat.txt": (),
    }
    assert delivery.origin("kernel_log-gpu02", "dmesg.txt", 3) == ("dmesg.txt", 3)
    assert "gpu01/ibstat.txt" not in delivery.origins.values()


def test_a_correction_that_names_no_node_is_refused(tmp_path):
    with pytest.raises(InvalidDocument, match=r"dmesg\.txt: .* is not a node name"):
        sort(tmp_path, {"dmesg.txt": Server(1).dmesg()}, corrections={"dmesg.txt": "../x"})


def test_a_correction_that_is_spelt_loosely_makes_up_no_node(tmp_path):
    files, _ = laid_out("gpu{n:02}/{test}.txt", ANONYMOUS)
    files["dmesg.txt"] = Server(2).dmesg(XID)

    assert (
        nodes_of(sort(tmp_path, files, corrections={"dmesg.txt": "gpu2"}))["dmesg.txt"] == "gpu02"
    )


@pytest.mark.parametrize("typed", ["gpu01", "none"])
def test_no_correction_takes_a_file_from_the_node_whose_cards_it_shows(tmp_path, typed):
    files, _ = laid_out("gpu{n:02}/{test}.txt", WITH_CARDS)

    delivery = sort(tmp_path, files, corrections={"gpu02/burn.txt": typed})

    [file] = (file for file in delivery.files if file.path == "gpu02/burn.txt")
    assert file.nodes == ("gpu02",)
    assert "shows the cards of gpu02" in file.remark
