import os

import harness
import pytest


@pytest.fixture(scope="session", autouse=True)
def _settings():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EXPANDER_CACHE_DIR", str(harness.BUILD / "kernel-cache"))
        patch.setenv("EXPANDER_VULKAN_VALIDATE", os.environ.get("EXPANDER_VULKAN_VALIDATE", "1"))
        yield


@pytest.fixture(params=harness.BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def cases(tmp_path):
    return harness.Cases(tmp_path / "cases")
