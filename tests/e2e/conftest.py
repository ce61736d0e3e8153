"""Fixtures, and the tidying up after each test."""
import contextlib

import pytest

pytest.register_assert_rewrite('harness')

import harness  # noqa: E402


@contextlib.contextmanager
def tidy():
    """Undoes what the harness did within the block, all of it even if a step fails."""
    before = len(harness.cleanups)
    yield
    with contextlib.ExitStack() as stack:
        for cleanup in harness.cleanups[before:]:
            stack.callback(cleanup)
        del harness.cleanups[before:]


@pytest.fixture(scope='module', autouse=True)
def tidy_module():
    with tidy():
        yield


@pytest.fixture(autouse=True)
def tidy_test(monkeypatch):
    """Also collects sanitizer reports in files, since a grandchild's stderr may go nowhere."""
    with tidy():
        reports = harness.scratch_directory()
        reports.chmod(0o1777)
        monkeypatch.setenv('ASAN_OPTIONS', f'log_path={reports}/report', prepend=':')
        with tidy():
            yield
        for report in reports.iterdir():
            text = report.read_text(errors='replace')
            assert not harness.SANITIZER_REPORT.search(text), text


@pytest.fixture
def relay():
    return harness.Relay()


@pytest.fixture
def sessiond():
    return harness.SessionDaemon()
