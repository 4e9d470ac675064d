"""Finding how few of a request's rows are enough."""

from collections.abc import Callable, Iterator, Sequence


def shortest_prefixes[Aim, Model](
    unlearn: Callable[[int], Model],
    reached: Callable[[Model, Aim], bool],
    aims: Sequence[Aim],
    size: int,
    model: Model,
    too_few: int = 0,
) -> Iterator[tuple[Aim, int, Model]]:
    """Bisect for each aim, which `model` reaches with `size` rows and `too_few` rows do not.

    Yields each aim with a size that reaches it where one row fewer does not, and that size's model.
    Aims share the sizes that they have in common, so none is unlearned twice.
    """
    if size - too_few <= 1:
        yield from ((aim, size, model) for aim in aims)
    elif aims:
        middle = (size + too_few) // 2
        shorter = unlearn(middle)
        met = [aim for aim in aims if reached(shorter, aim)]
        yield from shortest_prefixes(unlearn, reached, met, middle, shorter, too_few)
        del shorter
        yield from shortest_prefixes(unlearn, reached, [aim for aim in aims if aim not in met], size, model, middle)
