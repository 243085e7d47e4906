"""The encoders that have short names. Adding one takes a row here, which also feeds the help text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    repository: str  # on the Hugging Face Hub
    cost: float  # billions of multiply-adds for one photo at `USUAL_SIZE`; a third more where narrow layers run slowly
    has_text: bool = True
    size: int | None = None  # of the input, for a model that takes any


USUAL_SIZE = 224
AUTO = "auto"  # in place of an encoder: `fit` chooses among the next two
DEFAULT_ENCODER = "siglip2-b16"
SUBJECT_ENCODER = "dinov2-s14"
ENCODERS = {
    "siglip2-b16": Entry("timm/ViT-B-16-SigLIP2", 17.7),
    "dinov2-s14": Entry("timm/vit_small_patch14_reg4_dinov2.lvd142m", 8.2, has_text=False, size=USUAL_SIZE),
    "dinov2-b14": Entry("timm/vit_base_patch14_reg4_dinov2.lvd142m", 23.5, has_text=False, size=USUAL_SIZE),
    "clip-rn50": Entry("timm/resnet50_clip.openai", 6.1),
    "clip-rn101": Entry("timm/resnet101_clip.openai", 9.8),
    "clip-b32": Entry("timm/vit_base_patch32_clip_224.openai", 4.4),
    "clip-b16": Entry("timm/vit_base_patch16_clip_224.openai", 17.6),
}

_ATTENTION_SHARE = 0.2  # of the time at the usual size; it grows with the square of the area
_FIXED_COST = 0.4


def cost_at(name: str, size: int | None) -> float:
    """The time for one photo, in that of a billion multiply-adds. A model outside the table counts as the default."""
    area = ((size or USUAL_SIZE) / USUAL_SIZE) ** 2
    usual = ENCODERS.get(name, ENCODERS[DEFAULT_ENCODER]).cost
    return _FIXED_COST + usual * area * (1 + _ATTENTION_SHARE * (area - 1))
