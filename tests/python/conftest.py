import os
import sys

import harness
import pytest

sys.path.insert(0, str(harness.SITE))
# Python itself is not instrumented, and so cannot load a library that is.
collect_ignore_glob = ["test_package*.py", "test_python_expanders.py"] if harness.SANITIZED else []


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
