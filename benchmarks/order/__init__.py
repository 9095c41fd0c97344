"""A simulated order from its upload to a verified archive, with a real web server and workers.

    DATABASE_URL=… REDIS_URL=… python -m benchmarks.order [--nodes 16] [--workers 1 2] [--kill]

It makes a database of its own on that PostgreSQL server. Linux only. With `--data DIR` it keeps
the order and that database, and can be run again for some `--steps`. `upload` starts afresh.

CPU is that of the web server and all workers, without their start. PostgreSQL's is that of the
whole server, so let nothing else use it meanwhile. Memory is a process's peak during the step.

A virtual machine's speed drifts between one step and the next. With `--beside`, `check` and the
upload share each slow spell, so their CPU times can be compared, though not their wall times.
"""
