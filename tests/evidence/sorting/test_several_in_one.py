"""Files and folders that hold several servers, with few names or none."""

import pytest

from tests.evidence.sorting.deliveries import XID, Server, nodes_of, sort


def under(heading, outputs):
    return "".join(f"{heading.format(host)}\n{text}" for host, text in outputs.items())


@pytest.mark.parametrize("heading", ["=== {} ===", "{} | CHANGED | rc=0 >>"])
def test_each_heading_is_a_node_even_if_it_did_not_answer(tmp_path, heading):
    logs = {"wk1": Server(1, "ubuntu").journal(), "wk2": Server(2).dmesg(XID)}
    logs["wk3"] = "ssh: connect to host wk3 port 22: No route to host\n"

    delivery = sort(tmp_path, {"wk1/all.txt": under(heading, logs)})

    assert delivery.nodes == ("wk1", "wk2", "wk3")


@pytest.mark.parametrize("titles", [("warm1", "warm2"), ("morning", "evening")])
def test_a_wrong_guess_takes_no_file_from_its_folders_node(tmp_path, titles):
    files = {
        f"gpu0{n}/dmesg.txt": under("=== {} ===", dict.fromkeys(titles, Server(n).dmesg()))
        for n in (1, 2)
    }

    assert nodes_of(sort(tmp_path, files)) == {path: path[:5] for path in files}


def test_a_jobs_output_is_its_hosts_unless_its_path_names_a_node(tmp_path):
    files = {f"slurm-88{n}.out": f"Running on host: cn{n}\n{Server(n).dmesg()}" for n in (1, 2)}
    files["cn3/job.out"] = f"Running on host: cn1\n{Server(3).dmesg()}"

    assert sorted(nodes_of(sort(tmp_path, files)).values()) == ["cn1", "cn2", "cn3"]


@pytest.mark.parametrize(
    ("folders", "nodes"), [(("o0", "o1", "o2"), ("o0", "o1", "o2")), (("ash", "elm"), ())]
)
def test_folders_with_the_same_single_test_are_never_one_server(tmp_path, folders, nodes):
    files = {f"{name}/bw.log": Server(n).perftest() for n, name in enumerate(folders)}

    assert sort(tmp_path, files).nodes == nodes


def test_the_cards_of_several_servers_without_names_are_not_placed(tmp_path):
    lists = (
        f"GPU {card}: NVIDIA H200 (UUID: GPU-{server}{card}abcdef-1234-5678-9abc-def012345678)\n"
        for server in (1, 2)
        for card in range(8)
    )

    delivery = sort(tmp_path, {"cards.txt": "".join(lists)})

    assert not delivery.nodes
    assert "several servers" in delivery.files[0].remark


def test_a_lone_server_is_called_after_its_folder(tmp_path):
    files = {"trainbox/smi.log": Server(1).smi(), "trainbox/logs/dmesg": Server(1).dmesg()}

    assert sort(tmp_path, files).nodes == ("trainbox",)


def test_a_folder_that_is_called_after_a_batch_is_no_node(tmp_path):
    logs = under("=== Node {} ===", {n: Server(n).dmesg() for n in (1, 2)})

    assert sort(tmp_path, {"all_nodes_1/out.txt": logs}).nodes == ("Node-1", "Node-2")
