"""`bfr sample`: a random sample within each predicted class, as a sheet to fill in."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bfr.results.review.subjects import Subject, sheet_of, strata_of, subject_batches
from bfr_core.errors import InputError
from bfr_core.store.stored_run import StoredRun

SHUFFLED_ROWS = 5_000_000  # at once. Another number would change what a seed draws from a larger table.
NOT_ASKED = -1


def draw_sample(run: StoredRun, subject: Subject, size: int, seed: int) -> pd.DataFrame:
    """In random order, so that a sheet that is filled in only part of the way is still a random sample."""
    counts = strata_of(run, subject).sort_index()
    if size < 2 * len(counts):
        raise InputError(f"--size {size} is too small for {len(counts)} classes. Ask for {2 * len(counts)} or more.")
    drawn = drawn_positions(_stretches(run, subject, counts.index), counts, allotted(counts, size), seed % 2**32)
    names = [] if subject == "buildings" else ["name"]
    sheet = sheet_of(run, subject, np.random.RandomState(0).permutation(drawn), *names)
    return sheet.assign(stratum_size=sheet["predicted"].map(counts), sample_of=subject)


def drawn_positions(stretches: Iterator[np.ndarray], counts: pd.Series, shares: pd.Series, seed: int) -> np.ndarray:
    """A simple random sample of each stratum. The stretches hold, row by row, a stratum's number or NOT_ASKED.

    A hypergeometric draw says how many fall in a stretch, and those are the stratum's first once it is shuffled.
    """
    shuffler, divider = np.random.RandomState(seed), np.random.default_rng(seed)
    unseen, missing = counts.to_numpy(copy=True), shares.to_numpy(copy=True)
    drawn, first = [], 0
    for strata in stretches:
        order = np.arange(len(strata), dtype=np.int32)[strata != NOT_ASKED]
        shuffler.shuffle(order)
        shuffled, places = strata[order], []
        for stratum in np.flatnonzero(missing):
            members = np.flatnonzero(shuffled == stratum)
            unseen[stratum] -= len(members)
            share = divider.hypergeometric(len(members), unseen[stratum], missing[stratum])
            missing[stratum] -= share
            places += members[:share].tolist()
        drawn += [first + int(order[place]) for place in sorted(places)]
        first += len(strata)
    return np.array(drawn)


def _stretches(run: StoredRun, subject: Subject, classes: pd.Index) -> Iterator[np.ndarray]:
    """For each SHUFFLED_ROWS of the table, every row's position among the classes, or NOT_ASKED."""
    strata, first = np.full(SHUFFLED_ROWS, NOT_ASKED, np.int16), 0
    for rows in subject_batches(run, subject):
        positions, numbers = rows["position"].to_numpy(), pc.index_in(rows["predicted"], pa.array(classes)).to_numpy()
        for start in np.unique(positions // SHUFFLED_ROWS) * SHUFFLED_ROWS:
            while first < start:
                yield strata
                strata, first = np.full(SHUFFLED_ROWS, NOT_ASKED, np.int16), first + SHUFFLED_ROWS
            within = (positions >= first) & (positions < first + SHUFFLED_ROWS)
            strata[positions[within] - first] = numbers[within]
    yield strata


def allotted(counts: pd.Series, size: int) -> pd.Series:
    """By the root of each class's count: enough of the rare to judge them, and of the common to judge the whole."""
    shares = np.minimum(counts.to_numpy(), 2)
    for _ in range(min(size, counts.sum()) - shares.sum()):
        shares[np.where(shares < counts, np.sqrt(counts) / (shares + 0.5), 0).argmax()] += 1
    return pd.Series(shares, counts.index)
