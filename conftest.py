"""Test set-up for tests/ and book/, from whichever folder pytest starts in."""

import gc
import os
from pathlib import Path

import pytest

# Encoded pictures differ in their last bits from one processor to the next.
SANITISE = {r"base64,[A-Za-z0-9+/=]+": "base64,DATA"}

# The students' copies stop at their blanks. Their sources, one folder down, run to the end.
collect_ignore = [*Path(__file__).parent.glob("book/assignments/*.ipynb")]


def pytest_configure(config):
    config.option.nbval_current_env = not config.option.nbval_kernel_name
    # Under -n, deal out the groups below and not single tests: a notebook's cells share a kernel.
    if getattr(config.option, "dist", None) == "load":
        config.option.dist = "loadgroup"
    config.option.loadgroup = True  # the workers' own copy of that choice


def pytest_collectstart(collector):
    if collector.path.suffix == ".ipynb" and hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr",)
        collector.sanitize_patterns.update(SANITISE)


def pytest_collection_finish():
    gc.freeze()  # or every full collection searches all that the tests have imported


def pytest_itemcollected(item):
    """With two workers, one takes a whole file. One takes all of the site, to build it once."""
    group = "site" if item.path.parent.name == "site" else item.path.stem
    item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Skip what needs public files that cannot be had, unless MTCLIB_DATA promised them."""
    try:
        return (yield)
    except FileNotFoundError as error:
        from mtclib.data.download import MissingDataError  # here, as it loads torch

        if os.environ.get("MTCLIB_DATA") or not isinstance(error, MissingDataError):
            raise
        pytest.skip(str(error))
