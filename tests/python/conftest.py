import harness
import pytest


@pytest.fixture(scope="session", autouse=True)
def _kernel_cache_in_build_folder():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EXPANDER_CACHE_DIR", str(harness.BUILD / "kernel-cache"))
        yield


@pytest.fixture(params=harness.BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def cases(tmp_path):
    return harness.Cases(tmp_path / "cases")
