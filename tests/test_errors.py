import sys

from pairlab.errors import install_command


def test_an_extra_is_installed_where_pairlab_is(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert install_command("dask") == "pip install 'pairlab[dask]'"
    (tmp_path / "pipx_metadata.json").touch()
    assert install_command("dask") == "pipx runpip pairlab install 'pairlab[dask]'"
