"""The most similar names by Jaro–Winkler, without scoring every pair.

With a common prefix of p characters and weight w, a pair that scores s has a Jaro similarity of at least
j = (s − pw) / (1 − pw). With m characters matched between names of lengths a and b, Jaro is at most
(m/a + m/b + 1) / 3. So a good pair must share many characters, and therefore some of the asked name's rarest.
An index of characters finds the pairs that do, and only those are scored. Pairs with the longest prefixes go
first, because their scores raise the bar for the rest.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from rapidfuzz.distance import JaroWinkler
from rapidfuzz.process import cpdist
from scipy.sparse import csr_array

# (characters that the pairs of a pass share at the start, the longest prefix not covered by an earlier pass)
PASSES = ((4, 4), (1, 3), (0, 0))
SPARE_PROBES = 2  # more characters than the bound needs, so that one chance hit is not enough
PAIRS_AT_ONCE = 2_000_000
DECIMALS = 10  # scores that are equal on paper must compare equal
SLACK = 1e-7
CODE_POINTS = 0x110000


def most_similar(asked: np.ndarray, known: np.ndarray, threshold: float, weight: float) -> pd.DataFrame:
    """Positions `asked` and `known` of every pair that reaches the threshold and is its asked name's best."""
    best = np.full(len(asked), threshold)
    found = [pd.DataFrame({"asked": [], "known": [], "score": []})]
    for shared, prefix in PASSES:
        jaro = (best - prefix * weight) / (1 - prefix * weight)
        for i, j in _candidates(asked, known, shared, 3 * jaro - 1 - SLACK):
            scores = cpdist(
                asked[i].tolist(),
                known[j].tolist(),
                scorer=JaroWinkler.similarity,
                scorer_kwargs={"prefix_weight": weight},
                dtype=np.float64,
            ).round(DECIMALS)
            np.maximum.at(best, i, scores)
            leads = scores == best[i]
            found.append(pd.DataFrame({"asked": i[leads], "known": j[leads], "score": scores[leads]}))
    pairs = pd.concat(found).astype({"asked": int, "known": int})
    return pairs.loc[pairs["score"].to_numpy() == best[pairs["asked"]], ["asked", "known"]].drop_duplicates()


def _candidates(
    asked: np.ndarray, known: np.ndarray, shared: int, needed: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs that agree in their first `shared` characters and for which m/a + m/b could reach `needed`."""
    asked_block, blocks = pd.factorize(np.array([name[:shared] for name in asked], dtype=object))
    known_block = pd.Index(blocks).get_indexer([name[:shared] for name in known])
    rivals = np.flatnonzero(known_block >= 0)
    if not len(rivals):
        return
    asked_tokens, asker, a = _characters(asked, asked_block)
    known_tokens, holder, b = _characters(known[rivals], known_block[rivals])

    token, vocabulary = pd.factorize(asked_tokens)
    held = pd.Index(vocabulary).get_indexer(known_tokens)
    index = _counts(held[held >= 0], holder[held >= 0], (len(vocabulary), len(rivals))).sign()
    holders = np.diff(index.indptr)[token]

    fewest_matches = np.ceil((needed - 1) * a)  # since m/b is at most 1
    unprobed = np.clip(fewest_matches - 1 - SPARE_PROBES, 0, None).astype(int)
    by_rarity = np.lexsort((holders, asker))
    probed = by_rarity[np.arange(len(asker)) < (np.cumsum(a) - unprobed)[asker]]
    probes = _counts(asker[probed], token[probed], (len(asked), len(vocabulary)))

    work = np.cumsum(np.bincount(asker[probed], holders[probed], len(asked))) // PAIRS_AT_ONCE
    for rows in np.split(np.arange(len(asked)), np.flatnonzero(np.diff(work)) + 1):
        hits = (probes[rows] @ index).tocoo()
        i, j = rows[hits.row], hits.col
        matches = np.minimum(hits.data + unprobed[i], b[j])
        possible = matches / a[i] + matches / b[j] >= needed[i]
        if possible.any():
            yield i[possible], rivals[j[possible]]


def _characters(names: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A token for each character within its block, the name that it is in, and the names' lengths."""
    lengths = np.fromiter(map(len, names), int, len(names))
    owner = np.arange(len(names)).repeat(lengths)
    return block[owner] * CODE_POINTS + np.frombuffer("".join(names).encode("utf-32-le"), "<u4"), owner, lengths


def _counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape=shape)
