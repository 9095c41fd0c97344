#!/usr/bin/env python
"""`preloaded.py TOOL…` runs a tool that calls $RACKPROOF hundreds of times.

Each call is forked from a process that has imported the engine, which is most of a case's time.
"""

import json
import os
import socket
import sys


def call(address: str, arguments: list[str]) -> int:
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [json.dumps(arguments).encode()], [1, 2])
        return int(server.recv(16))


def serve(tool: list[str]) -> int:
    import shlex
    import socketserver
    import subprocess
    import tempfile
    import traceback

    from acceptance.cli import main
    from acceptance.common.tuning import tune

    tune()
    import evidence.inspection  # noqa: F401

    class Call(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            arguments, (output, errors), *_ = socket.recv_fds(self.request, 2**16, 2)
            os.dup2(output, 1)
            os.dup2(errors, 2)
            try:
                status = main(json.loads(arguments))
            except BaseException:
                status = 99  # which no case expects
                traceback.print_exc()
            sys.stdout.flush()
            sys.stderr.flush()
            self.request.sendall(str(status).encode())

    class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
        timeout = 0.2

    with tempfile.TemporaryDirectory() as folder, Server(f"{folder}/calls", Call) as server:
        client = shlex.join([sys.executable, "-S", __file__, "--call", f"{folder}/calls"])
        process = subprocess.Popen(tool, env={**os.environ, "RACKPROOF": client})
        while process.poll() is None:
            server.handle_request()
            server.service_actions()
    return process.returncode


if __name__ == "__main__":
    is_call = sys.argv[1] == "--call"
    sys.exit(call(sys.argv[2], sys.argv[3:]) if is_call else serve(sys.argv[1:]))
