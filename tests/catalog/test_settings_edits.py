from goodtake.base.toml_file import read_toml
from goodtake.catalog.settings import SETTINGS, CatalogSection
from goodtake.catalog.settings_edits import update_settings


def test_a_table_in_another_spelling_keeps_its_other_keys_and_comments(tmp_path):
    (path := tmp_path / SETTINGS).write_text("[Catalog]\nlease_s = 60  # short takes\nRetry-S = 1\n")
    update_settings(tmp_path, "catalog", {"url": "postgresql://lab/db", "retry_s": 5})
    section = read_toml(path, CatalogSection, "catalog")
    assert (section.url, section.lease_s, section.retry_s) == ("postgresql://lab/db", 60, 5)
    assert "# short takes" in path.read_text()
