from acceptance.demo.server import Server
from tests.journeys.acceptance_of_a_server import play


def test_both_parties_accept_a_server_on_simulated_output(chromium, tmp_path):
    server = Server("gpu-01")
    burn, links = tmp_path / "burn.log", tmp_path / "all-reduce.log"
    burn.write_text(server.burn_log())
    links.write_text(server.all_reduce_log())
    largest = next(
        line for line in links.read_text().splitlines() if line.split()[:1] == ["8589934592"]
    )
    slowest = min(float(cell) for cell in largest.split()[7::4])

    verdict = play(
        chromium, tmp_path, load_files=[burn], links_file=links, slowest_bandwidth=str(slowest)
    )

    assert [row["verdict"] for row in verdict["requirements"]] == ["pass", "pass"]
