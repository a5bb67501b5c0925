import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["STYLELOOM_CPU"] = "1"  # the tolerances in these tests are those of fp32
sys.path.append(str(Path(__file__).parents[1]))

from harness import session
from harness.bootstrap import chromium

TESTS = Path(__file__).parent.resolve()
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


def pytest_configure(config):
    """The unit tests need torch alone. ComfyUI is started if any other is asked for."""
    asked = [Path(argument.partition("::")[0]).resolve() for argument in config.args]
    is_controller = getattr(config.option, "numprocesses", None) and not hasattr(config, "workerinput")
    if not is_controller and not all(path.is_relative_to(TESTS / "unit") for path in asked):
        session.start()
        config.pluginmanager.import_plugin("tests.hosted")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Helper models are downloaded and rewritten in one folder, so the tests that use them share a process."""
    items.sort(key=lambda item: item.path.stem not in SLOWEST)
    for item in items:
        if item.path.stem in HELPER_USERS:
            item.add_marker(pytest.mark.xdist_group("helpers"))
        if item.path.parent.name == "browser" and not chromium() and not os.environ.get("CI"):
            item.add_marker(pytest.mark.skip(reason="no Chromium on PATH or in CHROMIUM"))
