"""Fixtures, and the tidying up after each test."""
import pytest

pytest.register_assert_rewrite('harness')

import harness  # noqa: E402


@pytest.fixture(scope='module', autouse=True)
def tidy_module():
    with harness.tidy():
        yield


@pytest.fixture(autouse=True)
def tidy_test(monkeypatch):
    """Also collects sanitizer reports in files, since a grandchild's stderr may go nowhere."""
    with harness.tidy():
        reports = harness.scratch_directory()
        reports.chmod(0o1777)
        monkeypatch.setenv('ASAN_OPTIONS', f'log_path={reports}/report', prepend=':')
        with harness.tidy():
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
