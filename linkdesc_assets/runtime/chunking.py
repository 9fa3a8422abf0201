"""Taking a stream a chunk at a time: enough to fill batches, and little enough to keep memory flat."""

from collections.abc import Callable, Iterable, Iterator

from linkdesc_assets.errors import LinkdescError


def chunked[T](items: Iterable[T], size: int, weight: Callable[[T], int] = lambda item: 1) -> Iterator[list[T]]:
    """Yield lists that each end when their weight reaches `size`. The items before a fault in the stream still come."""
    chunk: list[T] = []
    total = 0
    try:
        for item in items:
            chunk.append(item)
            if (total := total + weight(item)) >= size:
                yield chunk
                chunk, total = [], 0
    except LinkdescError:
        yield from filter(None, [chunk])
        raise
    yield from filter(None, [chunk])
