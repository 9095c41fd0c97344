"""Text as it is kept in a binary column."""

import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["compressed", "decompressed", "zstd"]


def compressed(text: str) -> bytes:
    return zstd.compress(text.encode())


def decompressed(content: bytes | memoryview) -> str:
    return zstd.decompress(content).decode()
