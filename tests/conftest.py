import pytest

import mtclib
from mtclib.video.write import write_video


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Decoded frames and fitted classifiers stay out of the user's cache. Downloads do not."""
    from mtclib.data import cache, download

    with pytest.MonkeyPatch.context() as patch:
        downloads = cache.cache_folder()
        patch.setattr(download, "cache_folder", lambda: downloads)
        patch.setenv("MTCLIB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def model():
    return mtclib.load("mtcvae-puppets")


@pytest.fixture(scope="session")
def puppets():
    return mtclib.dataset("puppets", "test")


@pytest.fixture
def videos(tmp_path, puppets):
    """A folder of three short MP4 files."""
    for i in range(3):
        write_video(tmp_path / "videos" / f"{i}.mp4", puppets[i].video[:15], fps=15)
    return tmp_path / "videos"
