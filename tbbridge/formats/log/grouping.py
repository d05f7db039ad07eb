"""Which kinds of line are one print statement, and which only look alike."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from tbbridge.formats.log import phrases
from tbbridge.formats.log.family import Family
from tbbridge.formats.log.joining import join
from tbbridge.formats.log.pieces import preceding

#: How many earlier families a new one is compared with.
_MOST_RIVALS = 30


def alike(families: Iterable[Family]) -> list[Family]:
    """Join the kinds that have the same names and words, and differ only in prefix, spacing or the like."""
    groups: dict[object, list[Family]] = {}
    for family in families:
        is_argument = any(column.field.is_argument for column in family.columns.values())
        key = (tuple(family.columns), family.context, family.is_bar, is_argument, family.is_boxed)
        groups.setdefault(key, []).append(family)
    return [join(sorted(group, key=len, reverse=True)) for group in groups.values()]


def related(families: Iterable[Family]) -> list[Family]:
    """Join the families that continue one another: `step 1 loss 0.4` and `step 2 loss 0.3 lr 0.1 (saved)`."""
    clusters: list[list[Family]] = []
    by_name: dict[tuple[object, str], list[list[Family]]] = {}
    for family in sorted(families, key=len, reverse=True):
        counters = family.counter_keys()
        names = sorted(family.value_keys()) or [""]
        rivals = {id(c): c for name in names for c in by_name.get((counters, name), ())[:_MOST_RIVALS]}
        cluster = next((c for c in list(rivals.values())[:_MOST_RIVALS] if _carries_on(c, family)), None)
        if cluster is None:
            clusters.append(cluster := [])
            for name in names:
                by_name.setdefault((counters, name), []).append(cluster)
        cluster.append(family)
    return sorted(map(join, clusters), key=lambda family: family.lines[0])


def _carries_on(cluster: list[Family], family: Family) -> bool:
    leader = cluster[0]
    ours, theirs = leader.value_keys(), family.value_keys()
    shared = ours & theirs
    same_words = leader.context == family.context
    if leader.phase != family.phase or not shared:
        return False
    if not same_words and _tells_of_loading(leader) != _tells_of_loading(family):
        return False
    if ours != theirs and not (shared in (ours, theirs) or 2 * len(shared) > len(ours | theirs)):
        return False
    if not leader.counter_keys():
        if leader.is_bar or family.is_bar:
            return leader.is_bar and family.is_bar and leader.context[:1] == family.context[:1]
        if ours == theirs and all(phrases.tells_of_saving(" ".join(each.context)) for each in (leader, family)):
            return True
        # Lines that each have other words beside the same names, such as the name of a sample.
        if ours == theirs and len(leader) == 1 and len(ours) > 0 and not same_words:
            return bool(leader.context and family.context and leader.context[0] == family.context[0] and len(ours) > 1)
        return same_words and (ours == theirs or len(shared) > 1)
    if ours != theirs and leader.context[:1] != family.context[:1] and len(shared) < 2:
        return False
    return not any(_collide(member, family, shared) for member in cluster[:3])


def _tells_of_loading(family: Family) -> bool:
    return phrases.tells_of_loading(" ".join(family.context))


def _collide(leader: Family, family: Family, shared: frozenset[str]) -> bool:
    """Whether two families give different values for the same step, or count towards different totals."""
    keys = leader.counter_keys()
    for key in keys:
        ours, theirs = leader.columns[key].totals, family.columns[key].totals
        if ours is not None and theirs is not None and theirs[0] not in (ours[0], ours[-1]) and len(family) > 1:
            return True
    before = preceding(leader.lines, family.lines)
    clashes = np.zeros(len(family), bool)
    for neighbour in (before.clip(0), (before + 1).clip(max=len(leader) - 1)):
        same_place = np.all(
            [leader.columns[key].values[neighbour] == family.columns[key].values for key in keys], axis=0
        )
        compared = [key for key in shared if key in leader.columns]
        differs = np.any(
            [leader.columns[key].values[neighbour] != family.columns[key].values for key in compared], axis=0
        )
        clashes |= same_place & (differs | (leader.value_keys() != family.value_keys()))
    return bool(clashes.mean() >= 0.3)
