"""How one photo's features are laid out in a flat vector."""

from dataclasses import dataclass

MAX_STAGES = 6


@dataclass(frozen=True)
class Layout:
    """The image tower runs in stages. Each adds one pooled vector, and the last then adds the final feature.

    A photo that stops after some stages has a prefix of the vector. Features are float16 and not normalised.
    """

    stage_widths: tuple[int, ...]
    final_width: int

    @property
    def stages(self) -> int:
        return len(self.stage_widths)

    @property
    def width(self) -> int:
        return sum(self.stage_widths) + self.final_width

    @property
    def final(self) -> slice:
        return slice(sum(self.stage_widths), self.width)

    def stage(self, number: int) -> slice:
        return slice(sum(self.stage_widths[:number]), sum(self.stage_widths[: number + 1]))

    def at_depths(self, *depths: float) -> list[slice]:
        """The pooled vectors nearest to these fractions of the tower's depth, without repeats."""
        numbers = {max(round(depth * self.stages), 1) - 1 for depth in depths} if self.stages else set()
        return [self.stage(number) for number in sorted(numbers)]
