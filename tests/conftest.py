import pytest

from tools.checkout import ROOT, load_package

load_package()


@pytest.fixture(scope="session")
def shared_data():
    """Real scenes, which are not part of the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real scenes are not beside the checkout")
    return folder
