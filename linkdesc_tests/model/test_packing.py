import random

import numpy as np
import pytest

from linkdesc_assets.model.encoder.packing import lay_out, pack, pad

LENGTHS = random.Random(0).choices(range(5, 90), k=2000)


@pytest.mark.parametrize("batches", [pack, pad])
def test_every_token_gets_one_slot_and_few_are_wasted(batches):
    sequences = [list(range(index, index + length)) for index, length in enumerate(LENGTHS)]
    slots, shapes, places = lay_out(sequences, batches(LENGTHS, 1024))
    ids, positions, owners, _ = slots[:, places]
    assert ids.tolist() == [token for sequence in sequences for token in sequence]
    assert (owners - 1 + positions).tolist() == ids.tolist()
    assert np.count_nonzero(slots[2]) == sum(LENGTHS)
    assert sum(rows * width for rows, width in shapes) == slots.shape[1] < 1.1 * sum(LENGTHS)
