import one_node
import pytest


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    monkeypatch.delenv("SLURM_CONF", raising=False)
    monkeypatch.delenv("SLURM_CONF_SERVER", raising=False)


def test_the_test_cluster_leaves_another_configuration_alone(tmp_path, monkeypatch):
    theirs = tmp_path / "slurm.conf"
    theirs.write_text("ClusterName=production\n")
    monkeypatch.setattr(one_node, "CONFIG", theirs)
    with pytest.raises(RuntimeError, match="configuration of its own"), one_node.cluster():
        pass
    assert theirs.read_text() == "ClusterName=production\n"


def test_its_own_leftovers_are_not_foreign(tmp_path, monkeypatch):
    ours = tmp_path / "slurm.conf"
    ours.write_text(one_node.MARK)
    assert one_node.foreign_configuration([ours, tmp_path / "absent"]) is None
    monkeypatch.setenv("SLURM_CONF", "/elsewhere")
    assert one_node.foreign_configuration([ours]) == "SLURM_CONF=/elsewhere"
