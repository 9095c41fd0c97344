"""A small file system that only this process and its children see, to be filled."""

import contextlib
import ctypes
import resource
import subprocess
import tempfile
from pathlib import Path

_CLONE_NEWNS = 0x20000


def _mount(*words):
    return subprocess.run(["mount", *words], capture_output=True).returncode == 0


class Disk:
    """Where mounting is not allowed, a file size limit of 0 stands in for the full disk."""

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="rackproof-disk-"))
        self.folder.chmod(0o755)
        self.is_real = (
            ctypes.CDLL(None).unshare(_CLONE_NEWNS) == 0
            and _mount("--make-rprivate", "/")
            and _mount("-t", "tmpfs", "-o", "size=400m", "tmpfs", self.folder)
        )
        return self

    def __exit__(self, *_):
        if self.is_real:
            subprocess.run(["umount", "--lazy", self.folder], check=True)
        self.folder.rmdir()

    @contextlib.contextmanager
    def full(self, web):
        if self.is_real:
            with contextlib.suppress(OSError), (self.folder / "filler").open("wb", 0) as filler:
                while filler.write(bytes(2**20)):
                    pass
            yield
            (self.folder / "filler").unlink()
            return
        workers = subprocess.check_output(["pgrep", "-P", str(web.pid)]).split()
        for pid in workers:
            resource.prlimit(int(pid), resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        yield
        for pid in workers:
            resource.prlimit(int(pid), resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
