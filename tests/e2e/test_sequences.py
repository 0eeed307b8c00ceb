from tests.support import sequences


def test_random_sequences_keep_every_promise():
    sequences.run(5, number=0)
