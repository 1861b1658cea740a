import os

import pytest

from benchmarks.site import CHROMIUM, build, offline_browser, served


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs Chromium or Chrome on the PATH")
    with offline_browser() as browser:
        yield browser


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return build(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """Built as the Pages workflow does, but with no npm, no public files and no network."""
    folder = tmp_path_factory.mktemp("published")
    github = {"COLAB_BRANCH": "colab", "GITHUB_REPOSITORY": "OWNER/NAME", "GITHUB_SHA": "abc123"}
    bare = {"PATH": str(folder), "MTCLIB_CACHE": str(folder), "MTCLIB_DATA": ""}
    with served(folder) as refusing:  # as a proxy, it lets no download through
        proxy = {"https_proxy": refusing, "HTTPS_PROXY": refusing, "no_proxy": "", "NO_PROXY": ""}
        return build(folder, **github, **bare, **proxy)


@pytest.fixture(scope="session")
def live_site(site):
    """The site, if it was built with the playground's runtime."""
    if (site / "html/_static/playground/manifest.json").read_text() == "null":
        assert not os.environ.get("CI"), "npm could not fetch the runtime"
        pytest.skip("needs npm and a network, to fetch the runtime")
    return site
