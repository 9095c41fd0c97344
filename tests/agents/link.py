"""A link between agents and the portal, on loopback, that a test can cut, watch or encrypt."""

import contextlib
import select
import socket
import ssl
import subprocess
import threading


class Link:
    def __init__(self, port, *, certificate=None, is_proxy=False):
        self._port, self._is_proxy, self._tls = port, is_proxy, None
        if certificate:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}"
        self.bytes_up = 0
        #: Called with each block on its way up. Returns the block to pass on.
        self.watch = lambda block: block

    def __enter__(self):
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=(near,), daemon=True).start()

    def _carry(self, near):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.enter_context(near)
            if self._is_proxy:
                request = b""
                while not request.endswith(b"\r\n\r\n"):
                    request += near.recv(1)
                assert request.startswith(f"CONNECT 127.0.0.1:{self._port} ".encode())
                near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            if self._tls:
                near = stack.enter_context(self._tls.wrap_socket(near, server_side=True))
            far = stack.enter_context(socket.create_connection(("127.0.0.1", self._port)))
            self._pump(near, far)

    def _pump(self, near, far):
        while True:
            for source in select.select([near, far], [], [])[0]:
                if not (block := source.recv(65536)):
                    return
                if source is near:
                    self.bytes_up += len(block)
                    far.sendall(self.watch(block))
                else:
                    near.sendall(block)


def private_certificate(folder):
    path = folder / "portal.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = ["-subj", "/CN=Test", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", path.with_suffix(".key"), "-out", path]
    subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)
    return path
