"""Fixtures of the tests that run on ComfyUI."""

import comfy.model_management
import pytest

from harness import rehearsal, studio
from harness.open_meteo import OpenMeteo
from harness.server import serve
from pack.styleloom.host.cache import CACHE
from toy.world import scenes


@pytest.fixture(scope="session")
def toy():
    return studio.toy("unet")


@pytest.fixture(scope="session", params=["unet", "flux"])
def each_toy(request):
    return studio.toy(request.param)


@pytest.fixture(scope="session")
def drawn():
    """Four drawn pictures and the truth about them."""
    return scenes(4, seed=41)


@pytest.fixture(scope="session")
def reference(drawn):
    return studio.references(drawn[1][:1])


@pytest.fixture
def network_calls():
    """Watches a model: the batch of every call of its denoiser, with nothing left over from earlier jobs."""
    hooks = []

    def watch(model):
        CACHE.forget(model.model)
        calls = []
        hooks.append(model.model.diffusion_model.register_forward_pre_hook(lambda _, args: calls.append(len(args[0]))))
        return calls

    yield watch
    for hook in hooks:
        hook.remove()


@pytest.fixture(autouse=True)
def _no_leak_hunt():
    """The toys outlive their clones, which the host takes for a leak and answers with a collection at each load."""
    loaded = comfy.model_management.current_loaded_models
    loaded[:] = [one for one in loaded if not one.is_dead()]


@pytest.fixture(scope="session")
def weather_service():
    with OpenMeteo() as service:
        yield service


@pytest.fixture(autouse=True)
def _weather_stays_on_loopback(weather_service, monkeypatch):
    weather_service.reset()
    monkeypatch.setenv("STYLELOOM_WEATHER_URL", weather_service.url)
    monkeypatch.delenv("OPEN_METEO_API_KEY", raising=False)


@pytest.fixture(scope="session")
def server(tmp_path_factory, weather_service):
    with serve(tmp_path_factory.mktemp("server"), variables={"STYLELOOM_WEATHER_URL": weather_service.url}) as running:
        rehearsal.stock(running)
        yield running
