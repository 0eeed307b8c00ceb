import pytest

from tests.support import sequences


@pytest.mark.slow
def test_random_sequences_keep_every_promise():
    sequences.run(5, number=0)
