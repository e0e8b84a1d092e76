import pytest


@pytest.fixture(autouse=True)
def by_the_drivers_rules(monkeypatch):
    from device import driver, enter_context

    monkeypatch.setenv("STAND_IN_DEVICES", "2")
    enter_context()
    yield
    assert driver.stand_in_unordered_uses() == driver.stand_in_calls_without_context() == 0
