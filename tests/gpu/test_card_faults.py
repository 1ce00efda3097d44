import os
import tempfile

import numpy as np
import pytest
import torch
from filelock import FileLock

import snasa_core
from snasa_core.base.errors import SnasaError
from snasa_core.models.neural import devices, encoder, tuning
from snasa_core.models.neural.devices import choose_device
from snasa_core.models.neural.optimizers import RowAdagrad
from snasa_core.models.neural.runs import Run

pytestmark = pytest.mark.usefixtures("card")


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


def places(network):
    return {one.device.type for one in (*network.parameters(), *network.buffers())}


def test_mixed_devices_are_refused():
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2, device="cuda") + torch.ones(2)


def test_a_card_without_kernels_is_passed_over_or_explained(monkeypatch):
    assert choose_device("auto").type == "cuda"
    error = torch.AcceleratorError("CUDA error: no kernel image is available for execution")
    monkeypatch.setattr(torch, "ones", failing(error))
    assert choose_device("auto").type == "cpu"
    with pytest.raises(SnasaError, match=r"no kernel image.*install a build"):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("error", "raised", "said"),
    [
        (torch.AcceleratorError("CUDA error: out of memory"), SnasaError, "ran out of memory"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), SnasaError, "ran out of memory"),
        (torch.AcceleratorError("CUDA error: launch failure"), SnasaError, "GPU failed.*launch"),
        (RuntimeError("a fault of ours"), RuntimeError, "a fault of ours"),
    ],
)
def test_only_the_cards_errors_are_blamed_on_it(error, raised, said, fit, monkeypatch):
    monkeypatch.setattr(Run, "epoch", failing(error))
    with pytest.raises(raised, match=said):
        fit("snasa")


def test_the_cards_memory_is_given_back_after_tuning(fit, bert, monkeypatch):
    events = []
    monkeypatch.setattr(tuning.Tuning, "_tune", lambda *_: events.append("tuned"))
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: events.append("released"))
    fit("encoder", epochs=1, encoder={"model": bert})
    assert events[-2:] == ["tuned", "released"]


def test_a_card_too_small_to_tune_on_leaves_the_frozen_model_whole(
    fit, save, bert, rows, monkeypatch
):
    frozen = fit("encoder", epochs=1, encoder={"model": bert, "tuned_layers": 0})
    monkeypatch.setattr(tuning.Tuning, "_tune", failing(torch.OutOfMemoryError()))
    with pytest.raises(SnasaError, match="tuned_layers"):
        fit("encoder", epochs=1, encoder={"model": bert, "tuned_layers": 1})
    model = fit("encoder", epochs=1, encoder={"model": bert})
    assert places(model.classifier.network) == places(encoder._pretrained(bert)) == {"cpu"}
    found = snasa_core.load(save(model)).predict_proba(rows.text[:50])
    np.testing.assert_allclose(found, frozen.predict_proba(rows.text[:50]), atol=0.01)


def test_a_model_that_does_not_fit_on_the_card_stays_on_the_cpu(fit, rows, monkeypatch):
    model = fit("snasa", "cpu", epochs=1)
    in_pytorch = model.classifier.in_pytorch()
    monkeypatch.setattr(model.classifier, "in_pytorch", lambda: in_pytorch)
    network, expected = in_pytorch.network, model.predict_proba(rows.text[:5])
    move = network.head._apply

    def out_of_memory_at_the_last_layer(convert):
        if convert(torch.zeros(1)).device.type == "cuda":
            raise torch.OutOfMemoryError
        return move(convert)

    monkeypatch.setattr(network.head, "_apply", out_of_memory_at_the_last_layer)
    with pytest.raises(SnasaError, match="ran out of memory"):
        model.to("cuda")
    assert places(network) == {"cpu"}
    np.testing.assert_array_equal(model.to("auto").predict_proba(rows.text[:5]), expected)


def test_training_goes_on_if_a_step_cannot_be_recorded(fit, rows, monkeypatch, caplog):
    step = RowAdagrad.step

    def refuse_to_be_recorded(optimizer):
        if torch.cuda.is_current_stream_capturing():
            raise RuntimeError("not permitted when stream is capturing")
        step(optimizer)

    monkeypatch.setattr(RowAdagrad, "step", refuse_to_be_recorded)
    assert (fit("snasa").predict(rows.text) == rows.label).mean() > 0.8
    assert caplog.text.count("without CUDA graphs") == 1


def test_only_one_worker_of_a_machine_scores_on_the_card(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    devices._card_lock.cache_clear()
    other_worker = FileLock(devices._card_lock(os.getpid()).lock_file)
    with other_worker:
        assert choose_device("spare").type == "cpu"
    assert choose_device("spare").type == choose_device("spare").type == "cuda"
    with pytest.raises(TimeoutError):
        other_worker.acquire(blocking=False)
    devices._card_lock.cache_clear()
