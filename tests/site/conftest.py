import pytest

from benchmarks.site import CHROMIUM, build, offline_browser


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs Chromium or Chrome on the PATH")
    with offline_browser() as browser:
        yield browser


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return build(tmp_path_factory.mktemp("site"))
