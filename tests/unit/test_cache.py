import gc

import torch

from styleloom.host.cache import Cache


def test_the_least_recently_used_entry_goes_first():
    cache, owner, made = Cache(limit=800), torch.nn.Module(), []
    for key in "abacab":
        cache.get(owner, key, lambda key=key: made.append(key) or {"x": [torch.zeros(100)]})
    assert made == list("abcb")
    assert cache.size == 800


def test_entries_go_with_their_owner():
    cache, owner, other = Cache(limit=800), torch.nn.Module(), torch.nn.Module()
    cache.get(owner, "a", lambda: torch.zeros(100))
    cache.get(other, "a", lambda: torch.zeros(10))
    del owner
    gc.collect()
    assert cache.size == 40
