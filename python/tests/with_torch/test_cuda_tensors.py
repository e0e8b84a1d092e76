import pytest

pytest.importorskip("torch")


def test_pytorchs_stream_and_allocator_are_used(on_the_stand_in):
    on_the_stand_in("pytorch.py")
