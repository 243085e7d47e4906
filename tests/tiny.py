"""A real open_clip model that is small enough to run thousands of times, and pictures that it can tell apart."""

import io
import json
import string

import numpy as np
from PIL import Image

COLOURS = {"red": (200, 40, 40), "green": (40, 170, 60), "blue": (40, 60, 200)}


def make_encoder(folder, seed=0, resize_mode="shortest"):
    """Its weights are random, so class names mean nothing to it, but colours and textures do."""
    import open_clip
    import safetensors.torch
    import tokenizers
    import torch

    folder.mkdir(parents=True, exist_ok=True)
    vocabulary = {mark: number for number, mark in enumerate(["<pad>", "?", *string.ascii_lowercase, " ", "</s>"])}
    letters = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], unk_token="?"))
    letters.post_processor = tokenizers.processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 29)])
    letters.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"pad_token": "<pad>"}')
    text = {"context_length": 96, "vocab_size": 30, "width": 32, "heads": 2, "layers": 1}
    config = {
        "embed_dim": 32,
        "vision_cfg": {"image_size": 32, "layers": 6, "width": 32, "head_width": 16, "patch_size": 8},
        "text_cfg": text | {"hf_tokenizer_name": "letters", "tokenizer_kwargs": {"clean": "canonicalize"}},
    }
    torch.manual_seed(seed)
    safetensors.torch.save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    whole = {"model_cfg": config, "preprocess_cfg": {"resize_mode": resize_mode}}
    (folder / "open_clip_config.json").write_text(json.dumps(whole))
    return folder


def picture(colour, seed=0, size=(48, 40)):
    rng = np.random.default_rng([seed, *COLOURS.get(colour, colour)])
    shade = np.array(COLOURS.get(colour, colour)) + rng.normal(0, 12, 3)
    return Image.fromarray((shade + rng.normal(0, 12, (*size[::-1], 3))).clip(0, 255).astype(np.uint8))


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def fill(folder, count, first=0, colours=COLOURS):
    """`folder/<colour>/<number>.png`."""
    for colour in colours:
        (folder / colour).mkdir(parents=True, exist_ok=True)
        for number in range(first, first + count):
            picture(colour, number).save(folder / colour / f"{number}.png")
    return folder
