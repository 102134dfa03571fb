"""From pairs of front and behind to layers."""

import numpy as np


def layers_of(count: int, fronts: np.ndarray, behinds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """0 for what nothing covers, and else one more than its deepest cover. A cycle loses its weakest pair."""
    covered_by: list[dict[int, float]] = [{} for _ in range(count)]
    covers: list[list[int]] = [[] for _ in range(count)]
    for front, behind, weight in zip(fronts.tolist(), behinds.tolist(), weights.tolist(), strict=True):
        covered_by[behind][front] = weight
        covers[front].append(behind)
    layers, ready = [0] * count, [region for region in range(count) if not covered_by[region]]
    for region in range(count):
        while ready or covered_by[region]:
            if ready:
                front = ready.pop()
                freed = [behind for behind in covers[front] if covered_by[behind].pop(front, None) is not None]
                for behind in freed:
                    layers[behind] = max(layers[behind], layers[front] + 1)
            else:
                freed = [_break_cycle(covered_by, region)]
            ready += [behind for behind in freed if not covered_by[behind]]
    return np.array(layers, np.int32)


def _break_cycle(covered_by: list[dict[int, float]], region: int) -> int:
    """Walk forward until a region comes round again. Returns the one that has lost a pair."""
    fronts: dict[int, int] = {}
    while region not in fronts:
        fronts[region] = max(covered_by[region], key=covered_by[region].__getitem__)
        region = fronts[region]
    cycle = list(fronts)[list(fronts).index(region) :]
    weakest = min(cycle, key=lambda behind: covered_by[behind][fronts[behind]])
    del covered_by[weakest][fronts[weakest]]
    return weakest
