import pytest
import torch

from linkdesc_assets.model.encoder.search import Search, largest
from linkdesc_assets.model.hardware import pick_precision


@pytest.mark.parametrize(("width", "count"), [(1, 1), (7, 7), (10, 3), (1009, 10), (5000, 100)])
def test_the_largest_are_those_of_a_full_sort(width, count):
    scores = torch.randn(9, width, generator=torch.Generator().manual_seed(width))
    scores[0, -count:] += 9  # all in a row, and among those that fill no group
    assert largest(scores, count).sort().values.equal(scores.topk(count).indices.sort().values)


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_the_best_rows_and_their_scores_are_those_of_fp32(precision):
    torch.manual_seed(0)
    rows, bias, queries, cpu = torch.randn(20_000, 32), torch.randn(20_000), torch.randn(50, 32), torch.device("cpu")
    found, expected = Search(rows, bias, cpu, pick_precision(precision, cpu)).top(queries, 10), queries @ rows.T + bias
    assert found.rows.equal(expected.topk(10).indices)
    torch.testing.assert_close(found.scores, expected.topk(10).values, atol=1e-4, rtol=0)
