"""Every backend gives the features that open_clip and timm themselves give."""

import json

import numpy as np
import open_clip
import pytest
import safetensors.torch
import timm
import torch
from PIL import Image
from torch.nn.functional import layer_norm

from fewpix.arrays import unit
from fewpix.encoders.architectures import native
from fewpix.encoders.encoder import Encoder
from fewpix.encoders.prompts import LearnedPrompts
from fewpix.encoders.sources import find_weights
from fewpix.encoders.tokenizer import Tokenizer
from fewpix.images.photo import Photo
from tests.conftest import SAMPLE

PATHS = [str(SAMPLE / "photos" / name) for name in ("cat5.jpg", "rocket.jpg", "grass5.jpg")]
PHOTOS = list(map(Photo, PATHS))
TEXTS = ["A photo of a T-shirt_cat, café &amp; C++.", "word " * 200]


def cosines(one, other):
    return (unit(np.asarray(one)) * unit(np.asarray(other))).sum(-1)


def named_features(encoder, depths=(1,)):
    outputs = list(encoder.with_patches(PHOTOS, depths))
    features, section = np.stack([output.features for output in outputs]), encoder.section
    named = [features[:, section.stage(number)] for number in range(section.stages)]
    return named, features[:, section.final], np.stack([output.patches[0] for output in outputs])


def model_input(weights):
    pixels = np.stack([weights.resize(Image.open(path).convert("RGB")) for path in PATHS]) / 255
    normalised = (pixels - weights.preprocessing["mean"]) / weights.preprocessing["std"]
    return torch.tensor(normalised, dtype=torch.float32).permute(0, 3, 1, 2)


@pytest.mark.parametrize("name", ["siglip2-b16", "clip-rn50", "clip-b32"])
def test_open_clips_models(name):
    weights = find_weights(name)
    model, preprocess = open_clip.create_model_from_pretrained(f"local-dir:{weights.folder}")
    tokens, tokenizer = open_clip.get_tokenizer(f"local-dir:{weights.folder}")(TEXTS), Tokenizer(weights)
    with torch.no_grad():
        images = model.eval().encode_image(torch.stack([preprocess(Image.open(path)) for path in PATHS]))
        texts = model.encode_text(tokens)
    assert (tokenizer(TEXTS) == tokens.numpy()).all()
    assert native.supports(weights) == (name == "siglip2-b16")
    layers = []
    for device, least in (("cpu", 0.999), ("torch-cpu", 0.99999)):
        encoder = Encoder(weights, device)
        inner, final, _ = named_features(encoder)
        layers.append(inner)
        assert cosines(final, images).min() > least
        assert cosines(encoder.texts(TEXTS), texts).min() > least
        assert encoder.backend.facts.logit_scale == pytest.approx(model.logit_scale.exp().item())
    assert min(cosines(*pair).min() for pair in zip(*layers, strict=True)) > 0.999
    prompts = LearnedPrompts(model, tokenizer, "cpu", False)
    start = len(tokenizer.ids("")) - 1
    vectors = prompts._tower.embedding(torch.from_numpy(tokenizer(["a photo of"])))[:, start : start + 3]
    assert prompts(vectors, ["cat."]).detach().numpy()[0] @ encoder.texts(["a photo of cat."])[0] > 0.9999


@pytest.mark.parametrize("name", ["dinov2-s14", "dinov2-b14"])
def test_dinov2(name, monkeypatch):
    monkeypatch.setenv("FEWPIX_PRECISION", "f32")
    weights = find_weights(name)
    model = timm.create_model(f"local-dir:{weights.folder}", pretrained=True, img_size=224).eval()
    with torch.no_grad():
        tokens, blocks = model.forward_intermediates(model_input(weights), [3, 11], return_prefix_tokens=True)
    grid, extra = blocks[0]
    mean = layer_norm(torch.cat([extra, grid.flatten(2).mT], 1), (grid.shape[1],)).mean(1)
    assert native.supports(weights)
    for device in ("cpu", "torch-cpu"):
        inner, final, patches = named_features(Encoder(weights, device), depths=[1 / 3])
        assert cosines(final, model.forward_head(tokens).detach()).min() > 0.99999
        assert cosines(inner[1], mean).min() > 0.99999
        np.testing.assert_allclose(patches, grid.permute(0, 2, 3, 1), atol=2e-3)


SMALL = {"img_size": 64, "depth": 2, "embed_dim": 64, "num_heads": 2}
TOWERS = {  # open_clip's pooling and projection, smaller sizes, and the stages and last grid that they make
    "vit_pe_core_base_patch16_224": ("map", None, SMALL | {"attn_pool_num_heads": 2}, 2, (4, 4)),
    "eva02_base_patch16_clip_224": ("token", None, SMALL, 2, (4, 4)),
    "convnext_base": ("", "linear", {"depths": [1, 1, 1, 1], "dims": [16, 24, 32, 48]}, 3, (2, 2)),
    "fastvit_mci0": ("avg", None, {"layers": [1, 1, 1, 1], "embed_dims": [16, 32, 64, 128]}, 3, (2, 2)),
}


@pytest.mark.parametrize("tower", TOWERS)
def test_other_timm_towers_get_their_inner_layers(tower, tmp_path):
    pool, projection, sizes, stages, grid = TOWERS[tower]
    vision = {"timm_model_name": tower, "timm_pool": pool, "timm_proj": projection, "timm_model_kwargs": sizes}
    text = {"context_length": 8, "vocab_size": 30, "width": 16, "heads": 1, "layers": 1}
    config = {"embed_dim": 24, "vision_cfg": vision | {"image_size": 64}, "text_cfg": text}
    torch.manual_seed(0)
    model = open_clip.CLIP(**config).eval()
    for name, parameter in model.named_parameters():
        if name.endswith("gamma"):  # these start so near zero that the blocks would do nothing
            parameter.data.fill_(0.5)
    safetensors.torch.save_file(model.state_dict(), tmp_path / "open_clip_model.safetensors")
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    weights = find_weights(str(tmp_path))
    with torch.no_grad():
        expected = model.encode_image(model_input(weights))
        last = model.visual.trunk.forward_intermediates(model_input(weights), 1, intermediates_only=True)[0]
    for device in ("cpu", "torch-cpu"):
        inner, final, patches = named_features(Encoder(weights, device))
        assert (len(inner), patches.shape[1:3]) == (stages, grid)
        assert cosines(final, expected).min() > 0.999
        assert cosines(patches, last.permute(0, 2, 3, 1)).min() > 0.99


def test_only_a_convolutional_towers_first_stage_is_kept_from_bf16():
    backend = Encoder(find_weights("clip-rn50"), "cpu").backend
    backend._precision, precisions = "bf16", []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fewpix.encoders.backends.openvino.CompiledModel", lambda *given: precisions.append(given[2]))
        backend._runs(may_stop=False, patch_stages=())
    assert sorted(precisions) == ["bf16", "f32"]
