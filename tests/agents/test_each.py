"""How a plan's command is started for each card or rank. `tests/cluster` runs `each-port`."""

ALL_REDUCE = "rackproof-agent each-rank -- all_reduce_perf -g 1"


def launched(node):
    node.tool("mpirun", 'echo mpirun "$@"')
    node.run(ALL_REDUCE)
    return node.last.printed()


def test_ranks_start_through_mpirun_by_default(node):
    assert "-np 8 --host localhost:8 -x PATH -x LD_LIBRARY_PATH all_reduce_perf" in launched(node)


def test_in_a_slurm_job_they_start_through_srun_only_if_it_joins_them(node):
    node.environment["SLURM_JOB_ID"] = "7"
    node.tool("srun", 'case "$1" in --mpi=list) echo none pmi2 >&2;; *) echo srun "$@";; esac')
    assert launched(node).startswith("mpirun")

    node.tool("srun", 'case "$1" in --mpi=list) echo pmix_v4 >&2;; *) echo srun "$@";; esac')
    assert launched(node).startswith("srun --mpi=pmix --overlap")


def test_a_site_can_name_its_own_launcher(node):
    node.environment["RACKPROOF_MPI"] = "mpirun -n {ranks} -ppn {cards}"

    assert launched(node) == "mpirun -n 8 -ppn 8 all_reduce_perf -g 1\n"


def test_a_missing_launcher_is_named(node):
    node.run(ALL_REDUCE, status=2)

    assert "mpirun is not installed" in node.last.said()


def test_a_tool_that_sees_one_card_gives_each_card_its_own_result(node, judge):
    node.tool(
        "hip-stream",
        'case "$CUDA_VISIBLE_DEVICES" in GPU-00000005*) rate=900000;; *) rate=4000000;; esac\n'
        "echo BabelStream; echo 'Version: 5.0'; echo 'Implementation: HIP'\n"
        "echo 'Function    MBytes/sec  Min (sec)   Max         Average'\n"
        "for kernel in Copy Mul Add Triad Dot; do echo $kernel $rate.$$ 0.001 0.002 0.001; done",
    )
    node.run("rackproof-agent each-card -- hip-stream")

    assert judge(node, "stream.bandwidth", each="gpu", at_least="3 TB/s") == "fail"
    assert {row.gpu[:12] for row in judge.result.failed} == {"GPU-00000005"}
    assert judge(node, "stream.bandwidth", each="gpu", at_least="0.5 TB/s") == "pass"
