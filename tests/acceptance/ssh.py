"""A signatory's own SSH key, used as they would use it."""

import subprocess

from acceptance.common import clock
from acceptance.signing import keys
from acceptance.signing import services as signing
from evidence.signoff.proofs import ssh_key
from tests.acceptance.parties import AGREE


class SshKey:
    def __init__(self, folder, actor):
        self.actor, self.path = actor, folder / f"key-{len(list(folder.glob('key-*')))}"
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", self.path], check=True)
        self.public = self.path.with_suffix(".pub")
        self.key = ssh_key(self.public.read_text())
        keys.add_key(actor.user, "Laptop", self.key)

    def on(self, proposal, stance=AGREE):
        at = clock.now().replace(microsecond=0)
        text = signing.statement_text(self.actor, proposal, stance, "", signing.Method.SSH, at)
        command = ["ssh-keygen", "-Y", "sign", "-n", "rackproof", "-f", self.path]
        signed = subprocess.run(command, input=text.encode(), capture_output=True, check=True)
        return signing.KeySignature(signing.Method.SSH, at, {"signature": signed.stdout.decode()})
