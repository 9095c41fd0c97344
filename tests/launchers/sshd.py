"""A real sshd on the loopback, with an address for each simulated node and keys of its own."""

import os
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.deployment.stack import free_port
from tests.launchers.machines import address_of, program
from tests.portal import eventually


@contextmanager
def sshd(folder, nodes, *, strangers=(), absent=()):
    """Yields the client's settings file. It does not know the host key of the `strangers`."""
    folder.mkdir()
    port = free_port()
    for name in ("host", "user"):
        keygen = [program("ssh-keygen"), "-q", "-t", "ecdsa", "-N", "", "-f", folder / name]
        subprocess.run(keygen, check=True)
    addresses = {name: address_of(n) for n, name in enumerate([*nodes, *strangers, *absent], 1)}
    server = [
        *(f"Port {port}", f"HostKey {folder}/host", f"AuthorizedKeysFile {folder}/user.pub"),
        *(f"PidFile {folder}/pid", "StrictModes no", "AuthenticationMethods publickey"),
        *(f"ListenAddress {addresses[name]}" for name in [*nodes, *strangers]),
    ]
    for name, node in nodes.items():
        variables = shlex.join(f"{key}={value}" for key, value in node.environment.items())
        (node.folder / "login").write_text(
            f'echo $PPID >{node.folder}/session; echo "$SSH_ORIGINAL_COMMAND" >>{folder}/commands\n'
            f"echo Welcome; cd {node.work}\n"
            f'exec env -i {variables} SSH_CONNECTION="$SSH_CONNECTION" '
            'sh -c "$SSH_ORIGINAL_COMMAND"\n'
        )
        server += [
            f"Match LocalAddress {addresses[name]}",
            f"ForceCommand exec sh {node.folder}/login",
        ]
    client = [f"Host {name}\nHostName {address}" for name, address in addresses.items()]
    client += [
        *("Host *", f"Port {port}", f"IdentityFile {folder}/user", "IdentitiesOnly yes"),
        *("IdentityAgent none", f"UserKnownHostsFile {folder}/known", "GlobalKnownHostsFile none"),
        "KexAlgorithms ecdh-sha2-nistp256",  # the default takes ten times as long
    ]
    key = (folder / "host.pub").read_text()
    (folder / "known").write_text("".join(f"[{addresses[name]}]:{port} {key}" for name in nodes))
    (folder / "server").write_text("\n".join(server) + "\n")
    (folder / "client").write_text("\n".join(client) + "\n")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    daemon = subprocess.Popen(
        [program("sshd"), "-D", "-f", folder / "server", "-E", folder / "log"]
    )
    try:
        eventually(lambda: (folder / "pid").exists() or daemon.poll() is not None, "sshd")
        assert daemon.poll() is None, (folder / "log").read_text()
        yield folder / "client"
    finally:
        daemon.terminate()
        daemon.wait()
