"""Counts attempts in fixed windows: in Redis if it answers, and else in this process."""

import threading
import time

import redis
from django.conf import settings

_RETRY_SECONDS, _MOST_KEYS = 5, 100_000
_own: dict[str, tuple[int, float]] = {}
_lock = threading.Lock()
_down_until = 0.0
# Made at once: threads that each made one would close the others' connections.
shared: redis.Redis | None = None
if settings.REDIS_URL:
    shared = redis.Redis.from_url(
        settings.REDIS_URL, socket_connect_timeout=0.5, socket_timeout=0.5
    )


def count(name: str, seconds: int, step: int = 1) -> int:
    """Adds `step` to this window's count, and returns it."""
    global _down_until
    now = time.time()
    key = f"{settings.INSTALLATION}:{name}:{int(now // seconds)}"
    if shared and now > _down_until:
        try:
            steps = shared.pipeline(transaction=False)
            steps.incrby(key, step)
            steps.expire(key, seconds)
            return int(steps.execute()[0])
        except redis.RedisError:
            _down_until = now + _RETRY_SECONDS
    with _lock:
        if len(_own) > _MOST_KEYS:
            for old in [old for old, (_, until) in _own.items() if until < now]:
                del _own[old]
        _own[key] = _own.get(key, (0, 0))[0] + step, now + seconds
        return _own[key][0]


def seconds_left(seconds: int) -> int:
    return seconds - int(time.time()) % seconds
