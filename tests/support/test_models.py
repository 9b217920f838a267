import pytest

from tests.support.models import recording


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail), ("", pytest.skip)])
def test_an_absent_recording_fails_in_ci_and_is_skipped_elsewhere(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    # Both are caught, since a skip that escaped would not fail this test.
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="absent") as caught:
        recording("absent.csv")
    assert caught.type is outcome.Exception
