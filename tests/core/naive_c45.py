"""C4.5 written straight from its rules, slowly, with nothing shared with the product.

A row is `(values, label, weight)`; a missing value is None.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import NormalDist

EPS = 1e-6


def weight_of(rows):
    return sum(weight for *_, weight in rows)


def entropy(weights):
    total = sum(weights)
    return -sum(w / total * math.log2(w / total) for w in weights if w > 1e-12)


@dataclass
class Node:
    counts: list
    column: int | None = None
    threshold: float | None = None
    children: list = field(default_factory=list)

    @property
    def errors(self):
        return sum(self.counts) - max(self.counts)

    def leaves(self):
        return [leaf for child in self.children for leaf in child.leaves()] or [self]

    def size(self):
        return 1 + sum(child.size() for child in self.children)

    def branch(self, value):
        return int(value) if self.threshold is None else int(value > self.threshold)

    def predict(self, values, parent=None):
        if not self.children:
            counts = self.counts if sum(self.counts) > EPS else parent.counts
            return [count / sum(counts) for count in counts]
        if values[self.column] is not None:
            return self.children[self.branch(values[self.column])].predict(values, self)
        shares = [sum(child.counts) / sum(self.counts) for child in self.children]
        answers = [child.predict(values, self) for child in self.children]
        return [
            sum(share * answer[c] for share, answer in zip(shares, answers, strict=True))
            for c in range(len(self.counts))
        ]


class NaiveC45:
    def __init__(self, rows, categories, classes, min_leaf, confidence):
        self.rows, self.categories, self.classes = rows, categories, classes
        self.min_leaf, self.confidence = min_leaf, confidence
        self.raisings = 0
        self.root = self.grow(rows)
        self.collapse(self.root)
        if confidence:
            self.prune(self.root, rows)

    def counts(self, rows):
        return [weight_of(r for r in rows if r[1] == label) for label in range(self.classes)]

    def worth(self, rows, branches):
        """The gain and the split information of dividing the known rows into `branches`."""
        known = [row for branch in branches for row in branch]
        total, sizes = weight_of(rows), [weight_of(branch) for branch in branches]
        after = sum(s * entropy(self.counts(b)) for s, b in zip(sizes, branches, strict=True))
        gain = (sum(sizes) * entropy(self.counts(known)) - after) / total
        return gain, entropy([*sizes, total - sum(sizes)])

    def test(self, rows, column):
        """The best test's gain, split information and threshold; None if there is none."""
        known = [row for row in rows if row[0][column] is not None]
        if self.categories[column]:
            branches = [
                [r for r in known if r[0][column] == v] for v in range(self.categories[column])
            ]
            if sum(weight_of(branch) > self.min_leaf - EPS for branch in branches) < 2:
                return None
            return *self.worth(rows, branches), None

        least = max(self.min_leaf, min(25, 0.1 * weight_of(known) / self.classes))
        if len(known) < 2 * least - EPS:
            return None
        best, candidates = (0, 0, None), 0
        for lower, upper in pairwise(sorted({row[0][column] for row in known})):
            sides = [[r for r in known if (r[0][column] > lower) == side] for side in (False, True)]
            if lower + 1e-5 < upper and min(map(weight_of, sides)) > least - EPS:
                candidates += 1
                gain, information = self.worth(rows, sides)
                if gain > best[0] + EPS:
                    best = gain, information, (lower + upper) / 2
        gain = best[0] - math.log2(candidates or 1) / weight_of(rows)
        if gain < EPS:
            return None
        values = [row[0][column] for row in self.rows if row[0][column] is not None]
        return gain, best[1], max(value for value in values if value <= best[2])

    def grow(self, rows):
        node = Node(self.counts(rows))
        if weight_of(rows) < 2 * self.min_leaf - EPS or node.errors < EPS:
            return node
        tests = {c: t for c in range(len(self.categories)) if (t := self.test(rows, c))}
        many = [count >= 0.3 * len(self.rows) - EPS and count > 0 for count in self.categories]
        gains = [test[0] for column, test in tests.items() if all(many) or not many[column]]
        best = 0
        for column, (gain, information, threshold) in tests.items() if gains else ():
            ratio = gain / information if information else 0
            if gain >= sum(gains) / len(gains) - 1e-3 and ratio > best + EPS:
                best, node.column, node.threshold = ratio, column, threshold
        if best:
            node.children = [self.grow(branch) for branch in self.divide(node, rows)]
        return node

    def divide(self, node, rows):
        branches = [[] for _ in range(self.categories[node.column] or 2)]
        for row in rows:
            if row[0][node.column] is not None:
                branches[node.branch(row[0][node.column])].append(row)
        known = sum(map(weight_of, branches))
        for branch in branches:
            share = weight_of(branch) / known if known else 1 / len(branches)
            if share > EPS:
                branch += [(v, y, w * share) for v, y, w in rows if v[node.column] is None]
        return branches

    def collapse(self, node):
        if sum(leaf.errors for leaf in node.leaves()) >= node.errors - 1e-3:
            node.children = []
        for child in node.children:
            self.collapse(child)

    def extra(self, n, e):
        if e < 1:
            base = n * (1 - self.confidence ** (1 / n))
            return base + e * (self.extra(n, 1) - base)
        if e + 0.5 >= n:
            return max(n - e, 0)
        z, f = NormalDist().inv_cdf(1 - self.confidence), (e + 0.5) / n
        root = math.sqrt(f / n - f * f / n + z * z / (4 * n * n))
        return n * (f + z * z / (2 * n) + z * root) / (1 + z * z / n) - e

    def estimate(self, node, rows):
        """The errors expected of the subtree, were these its rows."""
        if node.children:
            pairs = zip(node.children, self.divide(node, rows), strict=True)
            return sum(self.estimate(child, branch) for child, branch in pairs)
        errors, total = Node(self.counts(rows)).errors, weight_of(rows)
        return errors + self.extra(total, errors) if total > EPS else 0

    def prune(self, node, rows):
        node.counts = self.counts(rows)
        if not node.children:
            return
        heaviest, most = None, 0
        for child, branch in zip(node.children, self.divide(node, rows), strict=True):
            self.prune(child, branch)
            if weight_of(branch) > most - EPS:
                heaviest, most = child, weight_of(branch)
        as_tree, as_leaf, as_raised = (self.estimate(n, rows) for n in (node, Node([]), heaviest))
        if as_leaf < as_tree + 0.1 + EPS and as_leaf < as_raised + 0.1 + EPS:
            node.children = []
        elif as_raised < as_tree + 0.1 + EPS:
            node.column, node.threshold = heaviest.column, heaviest.threshold
            node.children = heaviest.children
            self.raisings += 1
            self.prune(node, rows)
