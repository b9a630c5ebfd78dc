import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Under `--dist loadgroup`, tests that share a server or a file's fixtures go to one process."""
    if config.pluginmanager.hasplugin("xdist"):
        for item in items:
            stack = item.callspec.params.get("service", "") if hasattr(item, "callspec") else ""
            group = f"{item.path.parent.name}-{stack}" if "service" in item.fixturenames else item.path.stem
            item.add_marker(pytest.mark.xdist_group(group))
