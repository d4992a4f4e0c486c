import numpy as np
import pytest
import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

from ml_backend.core.arrays import unit
from ml_backend.core.retrieval.scoring import Crops, score_retrieval
from ml_backend.datasets.dataset import Options
from ml_backend.datasets.layouts import read_dataset, reading_with
from ml_backend.errors import ReidError
from ml_backend.model import checkpoints, resident
from ml_backend.model import shards as sharding
from ml_backend.model.build import Builder
from ml_backend.model.embedding import Embedder
from ml_backend.model.network import FEATURES, SiameseNetwork
from ml_backend.model.pixels import decoded
from ml_backend.model.presets import architecture_for
from ml_backend.model.shards import Shards
from ml_backend.model.training import train
from ml_backend.model.weights import load_network, pretrained_network
from ml_backend.progress import unwatched
from ml_backend.settings import ModelOptions
from ml_backend.workspace.versions import Architecture, ModelVersion, Snapshot

CPU = torch.device("cpu")
SMALL = Architecture(backbone="resnet18", stages=3, image_height=64)


@pytest.fixture(scope="module")
def pool(drawn, tmp_path_factory):
    with reading_with(Options()) as reading:
        records = read_dataset(drawn, reading).pool
    paths = [record.path for record in records]
    people, cameras = np.array([[int(record.person), int(record.camera)] for record in records]).T
    return paths, decoded(paths, (64, 32), tmp_path_factory.mktemp("pixels"), unwatched), people, cameras


@pytest.fixture(scope="module")
def build(pool, tmp_path_factory):
    paths, _, people, cameras = pool
    folder = tmp_path_factory.mktemp("models")

    def run(name, parent=None, labelled=True, steps=1, progress=unwatched, **options):
        snapshot = Snapshot(
            files=list(map(str, paths)),
            cameras=cameras.tolist(),
            labels=people.tolist() if labelled else None,
            parent=parent,
            options=ModelOptions(image_height=64, train_steps=steps, **options),
            seed=0,
        )
        version = ModelVersion(folder / name)
        Builder(snapshot, folder, folder, folder / f"work-{name}", "cpu", progress).build(version)
        return version

    return run


@pytest.fixture(scope="module")
def trained(build):
    return build("trained", steps=25)


def test_the_device_chooses_the_network_unless_it_is_set():
    cuda = torch.device("cuda")
    assert architecture_for(ModelOptions(), CPU) == Architecture(backbone="resnet18", stages=3, image_height=128)
    assert architecture_for(ModelOptions(), cuda) == Architecture(backbone="resnet50", stages=4, image_height=256)
    assert architecture_for(ModelOptions(backbone="resnet18", image_height=64), cuda) == SMALL


def test_the_trunk_computes_what_torchvisions_resnet_does(pool):
    resnet = torchvision.models.resnet18().eval()
    resnet.load_state_dict(load_file(hf_hub_download("timm/resnet18.tv_in1k", "model.safetensors")))
    pixels = torch.from_numpy(pool[1][:2].copy())
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    expected = torch.nn.Sequential(*list(resnet.children())[:8])(normalise(pixels.permute(0, 3, 1, 2) / 255))
    trunk = pretrained_network(SMALL.model_copy(update={"stages": 4}), ModelOptions()).trunk.eval()
    assert torch.allclose(trunk(pixels)[-1], expected, atol=1e-3)


def test_weights_come_from_a_local_file(tmp_path):
    state = torchvision.models.resnet18().state_dict()
    save_file(state, tmp_path / "own.safetensors")
    network = pretrained_network(SMALL, ModelOptions(weights=str(tmp_path / "own.safetensors")))
    assert torch.equal(network.trunk.layer3[1].conv2.weight, state["layer3.1.conv2.weight"])


def test_weights_that_cannot_be_loaded_are_an_error(tmp_path):
    (tmp_path / "text.safetensors").write_text("not weights")
    save_file(torchvision.models.resnet34().state_dict(), tmp_path / "deeper.safetensors")
    save_file({"conv1.weight": torch.zeros(64, 3, 7, 7)}, tmp_path / "part.safetensors")
    for name, cause in {"none": "Could not read", "text": "Could not read", "deeper": "fit", "part": "fit"}.items():
        with pytest.raises(ReidError, match=cause):
            pretrained_network(SMALL, ModelOptions(weights=str(tmp_path / f"{name}.safetensors")))
    with pytest.raises(ReidError, match="Could not download"):
        pretrained_network(SMALL, ModelOptions(weights="not a name"))


def test_training_teaches_both_heads(trained, pool):
    heads, people = trained.heads(), pool[2]
    assert (heads.identities[heads.log_probabilities(heads.features).argmax(axis=1)] == people).mean() > 0.9
    same, other = (heads.same_person(heads.features[::6], np.roll(heads.features, n, axis=0)[::6]) for n in (-3, -6))
    assert np.mean(same) > 0.8 > 0.2 > np.mean(other)


def test_training_drops_no_direction_from_the_neck(trained):
    strengths = torch.linalg.svdvals(load_file(trained.weights)["neck.1.weight"])
    assert strengths.tolist() == pytest.approx([1] * FEATURES, abs=1e-3)


def test_training_beats_the_pretrained_features(trained, build, pool):
    def accuracy(version):
        crops = Crops(unit(version.features()), pool[2], pool[3])
        return score_retrieval(crops, crops).accuracies()["map"]

    assert accuracy(trained) > accuracy(build("pretrained", labelled=False)) + 0.05


def test_the_stored_heads_and_features_are_those_of_the_checkpoint(trained, pool):
    network, heads = load_network(trained).eval(), trained.heads()
    with torch.no_grad():
        features, _ = network(torch.from_numpy(pool[1][:8].copy()))
        assert (features.numpy() * heads.features[:8]).sum(axis=1).min() > 0.99
        stored = torch.from_numpy(heads.features[:8])
        assert np.allclose(network.identify(stored).log_softmax(1), heads.log_probabilities(stored.numpy()), atol=1e-4)
        assert np.allclose(
            network.verify(stored)[0].sigmoid(), heads.same_person(heads.features[:1], stored.numpy()), atol=1e-4
        )
    again = Embedder(network, True, CPU).embed(pool[1], pool[3], trained.projection(), unwatched)
    assert np.allclose(again, trained.features(), atol=0.02)


def test_a_round_starts_warm_unless_it_is_told_to_start_from_scratch(trained, build):
    def batches_seen(version):
        return load_file(version.weights)["neck.0.num_batches_tracked"].item()

    assert batches_seen(build("warm", "trained")) == 26
    assert batches_seen(build("cold", "trained", from_scratch=True)) == 1
    assert batches_seen(build("embedded", "trained", labelled=False, from_scratch=True)) == 25


def test_a_worker_with_another_device_carries_the_trained_network_on(trained, build, monkeypatch):
    monkeypatch.setattr("ml_backend.model.build.architecture_for", lambda *_: SMALL.model_copy(update={"stages": 4}))
    card = build("moved", "trained").card()
    assert (card.architecture, card.rounds) == (SMALL, 2)


def test_a_training_that_is_cut_off_carries_on_to_the_very_same_weights(build, monkeypatch):
    monkeypatch.setattr(checkpoints, "EVERY_SECONDS", 0)
    steps = []

    def cut_off(what, done, _total):
        if what == "Training":
            steps.append(done)
            if steps == [1, 2, 3]:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build("cut", steps=6, progress=cut_off)
    resumed = build("cut", steps=6, progress=cut_off)
    assert steps == [1, 2, 3, 4, 5, 6]
    assert resumed.weights.read_bytes() == build("whole", steps=6).weights.read_bytes()


def test_the_last_network_stays_loaded_and_trains_as_a_reloaded_one_does(build, monkeypatch):
    loads = []
    monkeypatch.setattr(resident, "load_network", lambda version: loads.append(version) or load_network(version))
    parent = build("parent")
    kept = build("from memory", "parent")
    assert loads == []
    assert kept.weights.read_bytes() == build("from disk", "parent").weights.read_bytes()
    assert loads == [parent]


@pytest.mark.parametrize(
    "error",
    [
        None,
        torch.OutOfMemoryError("CUDA out of memory."),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
        RuntimeError("MPS backend out of memory"),
    ],
    ids=["cpu", "cuda", "cublas", "cudnn", "mps"],
)
def test_running_out_of_memory_lowers_the_batch(pool, error):
    _, pixels, people, cameras = pool
    network, fitted, room = SiameseNetwork(SMALL), [], 40

    def allocate(_module, inputs):
        if len(inputs[0]) > room and error:
            raise error
        torch.empty(2**58 if len(inputs[0]) > room else 0)
        fitted.append(len(inputs[0]))

    whole = Embedder(network, True, CPU).outputs(pixels[:64].copy())
    network.register_forward_pre_hook(allocate)
    assert np.allclose(Embedder(network, True, CPU).outputs(pixels[:64].copy()), whole, atol=0.05)
    train(network, pixels, people, cameras, steps=2, device=CPU, seed=0, progress=unwatched)
    assert fitted == [32] * 4
    room = 3
    with pytest.raises(ReidError, match="Memory ran out at 16 crops"):
        train(network, pixels, people, cameras, steps=1, device=CPU, seed=0, progress=unwatched)


def test_crops_beyond_the_projections_sample_are_embedded_like_those_in_it(trained, pool, tmp_path, monkeypatch):
    monkeypatch.setattr(sharding, "_PROJECTION_SAMPLE", 70)
    embedder = Embedder(load_network(trained), True, CPU)
    shards = Shards(tmp_path, embedder, pool[1], pool[3], unwatched)
    shards.work()
    projection, features, _ = shards.gather()
    assert features.shape == (144, 70)
    assert np.allclose(embedder.embed(pool[1], pool[3], projection, unwatched), features, atol=0.02)


def test_the_gpu_presets_network_trains_and_embeds(pool, tmp_path):
    paths, _, people, cameras = (part[4:8] for part in pool)
    network = SiameseNetwork(architecture_for(ModelOptions(), torch.device("cuda")))
    pixels, device = (
        decoded(paths, (256, 128), tmp_path, unwatched),
        torch.device("cuda" if torch.cuda.is_available() else "cpu"),
    )
    before = network.trunk.layer4[0].conv1.weight.detach().clone()
    train(network, pixels, people, cameras, steps=1, device=device, seed=0, progress=unwatched)
    assert not torch.equal(before, network.trunk.layer4[0].conv1.weight.cpu())
    shards = Shards(tmp_path, Embedder(network, True, device), pixels, cameras, unwatched)
    shards.work()
    _, features, head_features = shards.gather()
    assert np.isfinite(features).all()
    assert head_features.shape == (4, FEATURES)


def test_pixels_are_decoded_once_and_a_cut_off_cache_is_mended(pool, tmp_path):
    paths, pixels = pool[:2]
    decoded(paths[:3], (64, 32), tmp_path, unwatched)
    with (tmp_path / "64.rgb").open("ab") as file:
        file.write(b"half a row")
    assert np.array_equal(decoded([tmp_path / "gone.jpg"] * 3 + paths[3:5], (64, 32), tmp_path, unwatched), pixels[:5])
