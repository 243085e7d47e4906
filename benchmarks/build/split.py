"""Drawing `examples/` and `test/`, with each group of related photos on one side."""

from collections import Counter

from benchmarks.build.files import SourceError, save


def grouped(items, key):
    groups = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def some(items, count, rng):
    return rng.sample(items, min(count, len(items)))


def draw(classes, shots, tests, rng, group=lambda path: path):
    """A list of (side, class, path). `classes` has paths and `tests` a count for each class, and no other is drawn.

    A group may span classes. The rarest class chooses sides first, as it has the fewest photos to spare.
    """
    in_test, drawn = {}, []
    for name in sorted(tests, key=lambda name: len(classes.get(name, ()))):
        groups = {path: group(path) for path in classes.get(name, ())}
        sizes = Counter(groups.values())
        held = sum(size for key, size in sizes.items() if in_test.get(key))
        for key in some(list(sizes), len(sizes), rng):
            if key not in in_test:
                in_test[key] = held < tests[name] and len(groups) - held - sizes[key] >= shots
                held += sizes[key] * in_test[key]
        if not held or len(groups) - held < shots:
            raise SourceError(f"'{name}' has {len(groups)} photos, too few for {shots} examples and a test.")
        if held < tests[name]:
            print(f"'{name}' gets {held} test photos in place of {tests[name]}.")
        for side, count in (("examples", shots), ("test", tests[name])):
            paths = [path for path, key in groups.items() if in_test[key] == (side == "test")]
            drawn += [(side, name, path) for path in some(paths, count, rng)]
    return drawn


def write_named(drawn, folder, **saving):
    for side, name, path in drawn:
        save(path, folder / side / name / path.name, **saving)


def write_numbered(drawn, folder, rng, **saving):
    """The numbers are shuffled, so that they tell nothing. Returns each new relative path's source."""
    shuffled = some(drawn, len(drawn), rng)
    sources = {f"{side}/{name}/{number:05}.jpg": path for number, (side, name, path) in enumerate(shuffled)}
    for relative, path in sources.items():
        save(path, folder / relative, **saving)
    return sources
