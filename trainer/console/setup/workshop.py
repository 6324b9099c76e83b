"""The jobs of set-up. They have a queue of their own, so that a long training never holds a rollback up."""

from pathlib import Path
from tempfile import TemporaryDirectory

from edge_runtime.errors import BeltsightError
from trainer.console.apart import run_apart
from trainer.console.config import ConsoleConfig
from trainer.console.jobs import Job, Jobs
from trainer.console.learning.files import new_model, remove_model
from trainer.console.records.database import Database
from trainer.console.setup.fitting import Material, train_product
from trainer.console.setup.items import all_items, record_sightings, record_strays
from trainer.console.setup.photos import Photos
from trainer.console.setup.products import forget_unsent, read_product, record_trained, revision_of
from trainer.console.setup.sorting import sort_photos


class Workshop:
    """Products are named by their rows. `folder` has the console's models. Its methods raise BeltsightError."""

    def __init__(self, config: ConsoleConfig, database: Database, folder: Path) -> None:
        self._database = database
        self.folder = folder
        self.photos = Photos(database, int(config.photos_mb * 2**20))
        self.jobs = Jobs()

    def sort(self, row: int, job: Job) -> None:
        """Find how unusual each photo is or, for loose objects, each object."""
        with TemporaryDirectory() as scratch:  # a process that is cancelled cannot tidy up
            sightings = run_apart(job, sort_photos, self._material(row)[0], Path(scratch))
        for photo, found in job.progress(sightings.items(), "Saving", len(sightings)):
            with self._database.writing() as db:  # one at a time, so that recording goes on
                record_sightings(db, photo, found)

    def train(self, row: int, job: Job) -> dict[str, str]:
        """Make a model. No station changes."""
        material, revision = self._material(row)
        if material.product.kind == "objects" and not all(item["box"] or item["left_out"] for item in material.items):
            self.sort(row, job)
            material, revision = self._material(row)
        with new_model(self.folder) as output:
            model, result = run_apart(job, train_product, material, output)
            with self._database.writing() as db:
                record_strays(db, result.pop("strays"))
                replaced = record_trained(db, row, revision, model, output.name, result)
        for name in replaced:
            remove_model(self.folder / name)
        return {"model": model}

    def check_idle(self, row: int) -> None:
        """Before deleting what a job may be reading."""
        if (job := self.jobs.latest) and job.subject == str(row) and not job.outcome.done():
            raise BeltsightError(f"A job ({job.kind}) is using these photos. Wait for it, or cancel it.")

    def remove(self, row: int) -> None:
        """Delete a product with its photos. Its models that were sent to a station stay, and can still be taught."""
        self.check_idle(row)
        for empty_belt in (False, True):
            self.photos.clear(row, empty_belt=empty_belt)
        with self._database.writing() as db:
            db.execute("DELETE FROM products WHERE row = ?", [row])
            unsent = forget_unsent(db, row)
        for name in unsent:
            remove_model(self.folder / name)

    def _material(self, row: int) -> tuple[Material, int]:
        with self._database.reading() as db:
            product, items, revision = read_product(db, row), all_items(db, row), revision_of(db, row)
        paths = {item["photo"]: self.photos.path(item) for item in items}
        material = Material(product, items, paths, self.photos.folder(row, empty_belt=True))
        material.check()
        return material, revision
