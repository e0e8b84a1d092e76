import pytest


@pytest.fixture(autouse=True)
def by_the_drivers_rules():
    from device import driver, enter_context

    enter_context()
    yield
    assert driver.stand_in_unordered_uses() == driver.stand_in_calls_without_context() == 0
