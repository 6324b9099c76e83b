import re
import shutil

from tests.support.cloth import beltsight
from trainer.demo.cloth import save_cloth_photos


def test_the_page_is_self_contained_and_shows_each_mistake(cloth_model, tmp_path):
    photos = save_cloth_photos(tmp_path / "photos", {"good": 6, "hole": 3}, seed=5000)
    (photos / "<script>").mkdir()
    shutil.move(photos / "good" / "05000.png", photos / "<script>")
    shutil.move(photos / "hole" / "05006.png", photos / "good")
    beltsight("evaluate", cloth_model, photos, "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert re.findall(r"<h2>(.*?)</h2>", page) == [
        "Scores",
        "Projection",
        "Confusion matrix",
        "Missed defects: 1",
        "False alarms: 1",
    ]
    assert page.count("<circle") == 9
    assert [source[:15] for source in re.findall(r'(?:src|href)="(.*?)"', page)] == ["data:image/jpeg"] * 4
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_the_page_opens_with_a_verdict_and_names_every_miss(cloth_model, tmp_path):
    photos = save_cloth_photos(tmp_path / "photos", {"good": 15}, seed=5000)
    (photos / "good").rename(photos / "hole")
    beltsight("evaluate", cloth_model, photos, "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert re.search(r"</h1>\s*<p class=\"verdict\"><b>Not ready: it catches 0 of 15 defects.*Next: \w", page)
    assert all(path.name in page.split("Missed defects: 15")[1] for path in photos.glob("*/*"))
