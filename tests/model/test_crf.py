from itertools import product

import numpy as np
import pytest
import torch

from kgner.model.crf import Crf
from kgner.model.lattice import Lattice, encode_tags


def list_legal_paths(length, labels):
    """Every way to lay entities on a sentence, written out without the CRF's table."""
    if length == 0:
        return [()]
    paths = [
        tuple((start + 1, end + 1, label) for start, end, label in rest)
        for rest in list_legal_paths(length - 1, labels)
    ]
    for size, label in product(range(1, length + 1), range(labels)):
        for rest in list_legal_paths(length - size, labels):
            paths.append(((0, size, label), *((start + size, end + size, other) for start, end, other in rest)))
    return paths


@pytest.mark.parametrize("seed", range(4))
def test_loss_best_path_and_probabilities_agree_with_enumeration(seed):
    torch.manual_seed(seed)
    crf, lengths = Crf(2), [4, 1, 5, 2]
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    emissions = torch.randn(len(lengths), 5, crf.num_tags) * 2
    lattice = Lattice(emissions.double().numpy(), crf.export_transitions(), lengths)
    for row, length in enumerate(lengths):
        paths = list_legal_paths(length, 2)
        tags = torch.tensor([encode_tags(length, path) for path in paths])
        scores = emissions[row, torch.arange(length), tags].sum(1) + crf.transitions[tags[:, :-1], tags[:, 1:]].sum(1)
        probabilities = (
            (scores + crf.start_transitions[tags[:, 0]] + crf.end_transitions[tags[:, -1]]).softmax(0).detach()
        )
        assert tuple(lattice.find_entities(row)) == paths[probabilities.argmax()]
        for span in {span for path in paths for span in path}:
            expected = sum(
                probability for path, probability in zip(paths, probabilities.tolist(), strict=True) if span in path
            )
            assert lattice.get_probability(row, *span) == pytest.approx(expected, abs=1e-5)
        top_marginals = [torch.bincount(column, probabilities).max().item() for column in tags.T]
        assert np.exp(lattice.get_log_marginals(row)).max(axis=1) == pytest.approx(top_marginals, abs=1e-5)
        padded = torch.nn.functional.pad(tags[-1:], (0, 5 - length))
        loss = crf.compute_loss(emissions[row : row + 1], padded, torch.arange(5)[None] < length)
        assert loss.item() == pytest.approx(-probabilities[-1].log().item(), abs=1e-3)


def test_the_best_path_is_legal_whatever_the_emissions():
    emissions = torch.zeros(1, 4, 5)
    emissions[:, :, 2] = 50  # I, I, I, I
    assert Lattice(emissions.double().numpy(), Crf(1).export_transitions(), [4]).paths == [[1, 2, 2, 3]]
