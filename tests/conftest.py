import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["STYLELOOM_CPU"] = "1"  # the tolerances in these tests are those of fp32
sys.path.append(str(Path(__file__).parents[1]))

from devtools import rehearsal, session, studio  # noqa: F401 (`session` starts ComfyUI and loads the pack as `pack`)
from devtools.frontend import chromium
from devtools.open_meteo import OpenMeteo
from devtools.server import serve

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
SLOWEST = {"test_regions", "test_restyle", "test_samplers"}  # run first, so that no process ends long after the other
HELPER_USERS = {
    "test_assets",
    "test_batch",
    "test_compare",
    "test_compose",
    "test_context",
    "test_files",
    "test_frontend",
    "test_install",
    "test_jobs",
    "test_library",
    "test_model_loading",
    "test_prove",
    "test_sources",
    "test_score",
    "test_sweep",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Helper models are downloaded and rewritten in one folder, so the tests that use them share a process."""
    items.sort(key=lambda item: item.path.stem not in SLOWEST)
    for item in items:
        if item.path.stem in HELPER_USERS:
            item.add_marker(pytest.mark.xdist_group("helpers"))
        if item.path.parent.name == "browser" and not chromium() and not os.environ.get("CI"):
            item.add_marker(pytest.mark.skip(reason="no Chromium on PATH or in CHROMIUM"))


@pytest.fixture(scope="session")
def toy():
    return studio.toy("unet")


@pytest.fixture(scope="session", params=["unet", "flux"])
def each_toy(request):
    return studio.toy(request.param)


@pytest.fixture(scope="session")
def drawn():
    """Four drawn pictures and the truth about them."""
    return studio.scenes(4, seed=41)


@pytest.fixture(scope="session")
def reference(drawn):
    return studio.references(drawn[1][:1])


@pytest.fixture
def network_calls():
    """Watches a model: the batch of every call of its denoiser, with nothing left over from earlier jobs."""
    from pack.styleloom.host.cache import CACHE

    hooks = []

    def watch(model):
        CACHE.forget(model.model)
        calls = []
        hooks.append(model.model.diffusion_model.register_forward_pre_hook(lambda _, args: calls.append(len(args[0]))))
        return calls

    yield watch
    for hook in hooks:
        hook.remove()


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
