import gc
import threading

import psutil
import torch

from styleloom.host import cache as caching
from styleloom.host import memory
from styleloom.host.cache import Cache


def test_the_least_recently_used_entry_goes_first():
    cache, owner, made = Cache(800, lambda: 2**40), torch.nn.Module(), []
    for key in "abacab":
        cache.get(owner, key, lambda key=key: made.append(key) or {"x": [torch.zeros(100)]})
    assert made == list("abcb")
    assert cache.size == 800


def test_entries_go_with_their_owner():
    cache, owner, other = Cache(800, lambda: 2**40), torch.nn.Module(), torch.nn.Module()
    cache.get(owner, "a", lambda: torch.zeros(100))
    cache.get(other, "a", lambda: torch.zeros(10))
    del owner
    gc.collect()
    assert cache.size == 40


def test_a_job_does_not_push_out_its_own_entries():
    cache, owner = Cache(800, lambda: 2**40), torch.nn.Module()
    cache.put(owner, "older", torch.zeros(100))
    began = cache.now()
    for step in range(4):
        cache.put(owner, step, torch.zeros(100), began)
    assert [key for key in ("older", *range(4)) if cache.find(owner, key) is not None] == [0, 1]


def test_it_takes_only_what_is_spare_and_gives_it_back_unasked(monkeypatch):
    monkeypatch.setattr(caching, "LEAST_BYTES", 400)
    monkeypatch.setattr(caching, "WATCH_SECONDS", 0.01)
    free, owner = [1200], torch.nn.Module()
    cache = Cache(10_000, lambda: free[0] - cache.size)
    for step in range(5):
        cache.put(owner, step, torch.zeros(100))
    assert cache.size == 1200
    (watcher,) = (one for one in threading.enumerate() if getattr(one._target, "__self__", None) is cache)
    free[0] = 0
    watcher.join(30)
    assert (cache.size, cache.find(owner, 4) is not None) == (400, True)


def test_a_containers_limit_counts(monkeypatch, tmp_path):
    for text, wanted in (("max\n", psutil.virtual_memory().total), ("1073741824\n", 2**30)):
        (limit := tmp_path / "memory.max").write_text(text)
        monkeypatch.setattr(memory, "CONTAINER_LIMITS", (limit, tmp_path / "absent"))
        assert memory.total.__wrapped__() == wanted
