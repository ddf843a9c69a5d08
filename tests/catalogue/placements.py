"""Where BLAS libraries apply alpha and add the addends. Each is a `whole_sum`, and takes an order of adding."""

import numpy as np

from tests.catalogue import orders


def _after(addends, terms):
    """The addends come first, as where the sums start from beta·C."""
    return np.concatenate([*(np.broadcast_to(addend, terms.shape[1:])[None] for addend in addends), terms])


def on_a(order=orders.running):
    return lambda a, b, alpha, addends: order(_after(addends, orders.products(alpha * a, b)))


def on_b(order=orders.running):
    return lambda a, b, alpha, addends: order(_after(addends, orders.products(a, alpha * b)))


def on_products(order=orders.running):
    return lambda a, b, alpha, addends: order(_after(addends, alpha * orders.products(a, b)))


def on_blocks(order=orders.running, size=16):
    def whole_sum(a, b, alpha, addends):
        terms = orders.products(a, b)
        blocks = [alpha * order(terms[start : start + size]) for start in range(0, max(len(terms), 1), size)]
        return order(_after(addends, np.stack(blocks)))

    return whole_sum


def on_the_sum(order=orders.running):
    return lambda a, b, alpha, addends: order(_after(addends, alpha * order(orders.products(a, b))[None]))


PLACEMENTS = (on_a, on_b, on_products, on_blocks, on_the_sum)
