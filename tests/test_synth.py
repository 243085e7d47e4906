import base64
import json
import shutil

import numpy as np
import pytest
from PIL import Image

import fewpix
from tests.conftest import SAMPLE
from tests.tiny import COLOURS, encoded, picture


def counts(folder):
    return {each.name: len(list(each.iterdir())) for each in folder.iterdir() if not each.name.startswith(".")}


def test_an_endpoint_is_paid_once_for_each_picture(cli, loopback, tiny, examples, tmp_path):
    def draw(request):
        if len(seen) == 3:
            return 429, {"error": {"type": "insufficient_quota"}}
        colour = next(name for name in COLOURS if name in request["prompt"])
        pictures = [encoded(picture(colour, 100 * len(seen) + i)) for i in range(request["n"])]
        return 200, {"created": 1, "data": [{"b64_json": base64.b64encode(each).decode()} for each in pictures]}

    address, seen = loopback(draw)
    command = ("synth", examples, "-o", tmp_path, "--server", address, "--model", "painter", "--encoder", tiny)
    assert "make 6 paid requests" in cli(*command, "--dry-run").err
    assert "quota is spent" in cli(*command, code=1).err
    assert "make 4 paid requests" in cli(*command).err
    assert "make 0 paid requests" in cli(*command, "--keep", 3).err
    assert [request["n"] for request in seen] == [10, 6, 10, 10, 6, 10, 6]
    assert set(seen[0]) == {"path", "headers", "model", "prompt", "n", "size"}
    assert counts(tmp_path) == dict.fromkeys(COLOURS, 3)
    assert fewpix.fit(examples, synthetic=tmp_path, method="tt-dna-f", encoder=tiny).method == "tt-dna-f"


def test_a_paid_request_that_fails_is_not_sent_again(cli, loopback, tiny, tmp_path):
    address, seen = loopback(lambda request: (500, {}, {"retry-after-ms": "1"}))
    options = ("--server", address, "--model", "painter", "--encoder", tiny, "--keep", 1)
    assert "make 2 paid requests" in cli("synth", "--classes", "red,blue", "-o", tmp_path, *options, code=1).err
    assert len(seen) == 2


@pytest.mark.parametrize("own", [True, False])
def test_links_are_fetched_only_from_the_same_server(cli, loopback, tiny, tmp_path, own):
    elsewhere, leaked = loopback(lambda request: (200, b""))
    link = {"data": [{"url": "/a.png" if own else f"{elsewhere}/a.png"}]}
    address, _ = loopback(lambda request: (200, link if "prompt" in request else encoded(picture("red"))))
    options = ("--server", address, "--model", "painter", "--encoder", tiny, "--keep", 1)
    cli("synth", "--classes", "red,blue", "-o", tmp_path, *options, code=0 if own else 1)
    assert (counts(tmp_path), leaked) == ({"red": 1, "blue": 1} if own else {}, [])


def test_the_filter_drops_real_photos_of_the_wrong_class(cli, tmp_path):
    for name, intruder in (("cat", "coffee"), ("coffee", "cat")):
        shutil.copytree(SAMPLE / "examples" / name, tmp_path / "in" / name)
        for source in (f"{intruder}5.jpg", "rocket.jpg", "grass5.jpg"):
            shutil.copy(SAMPLE / "photos" / source, tmp_path / "in" / name / f"a-{source}")
    cli("synth", "--candidates", tmp_path / "in", "--keep", 4, "-o", tmp_path / "out")
    for name in ("cat", "coffee"):
        kept, real = (
            {np.asarray(Image.open(p)).tobytes() for p in (root / name).iterdir()}
            for root in (tmp_path / "out", SAMPLE / "examples")
        )
        assert kept == real


def test_a_diffusers_pipeline(cli, tiny, examples, tmp_path):
    import diffusers
    import transformers

    vocabulary = {"<|startoftext|>": 0, "<|endoftext|>": 1}
    text = transformers.CLIPTextConfig(
        vocab_size=4,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        bos_token_id=0,
        eos_token_id=1,
    )
    blocks = {"down_block_types": ["CrossAttnDownBlock2D"], "up_block_types": ["CrossAttnUpBlock2D"]}
    small = {"block_out_channels": [8], "norm_num_groups": 2, "layers_per_block": 1}
    diffusers.StableDiffusionPipeline(
        vae=diffusers.AutoencoderKL(**small),
        text_encoder=transformers.CLIPTextModel(text),
        tokenizer=transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=16),
        unet=diffusers.UNet2DConditionModel(
            sample_size=16, cross_attention_dim=8, attention_head_dim=2, **blocks, **small
        ),
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(tmp_path / "pipeline")
    assert json.loads((tmp_path / "pipeline/model_index.json").read_text())["_class_name"] == "StableDiffusionPipeline"
    options = ("--model", tmp_path / "pipeline", "--steps", 2, "--shots", 2, "--encoder", tiny)
    assert "Kept 6 of 12 candidates" in cli("synth", examples, "-o", tmp_path / "out", *options).err
    assert counts(tmp_path / "out") == dict.fromkeys(COLOURS, 2)


def test_an_encoder_that_reads_no_text_is_refused_before_any_paid_request(cli, examples, loopback, tmp_path):
    address, seen = loopback(lambda request: (500, {}))
    options = ("--server", address, "--model", "m", "--encoder", "dinov2-s14")
    assert "reads no text" in cli("synth", examples, "-o", tmp_path, *options, code=1).err
    assert seen == []
