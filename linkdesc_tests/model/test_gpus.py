from concurrent.futures import ThreadPoolExecutor, wait

from linkdesc_assets.model.gpus import claim_gpus


def test_steps_share_the_gpus_and_training_waits_for_all(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.set_device", (chosen := []).append)

    def train():
        with claim_gpus(tmp_path, 2, all_of_them=True):
            return "trained"

    with ThreadPoolExecutor() as pool:
        with claim_gpus(tmp_path, 2, all_of_them=False), claim_gpus(tmp_path, 2, all_of_them=False):
            assert not wait([training := pool.submit(train)], 0.3).done
        assert (chosen, training.result(5)) == ([0, 1], "trained")
