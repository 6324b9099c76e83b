"""The products that are being set up, and the models that were trained for them."""

import json
import sqlite3
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt, model_validator

from edge_runtime.config.recipes import RecipeName
from edge_runtime.config.rules import Rule
from edge_runtime.errors import BeltsightError
from trainer.console.records.database import NotFoundError, now_ms

MIN_REGION = 64


class Product(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Its name becomes that of its recipe. `region` is x, y, width and height, or None for the whole frame."""

    name: RecipeName
    kind: Literal["surface", "part", "objects"] = "surface"
    station: str | None = None
    camera: str | None = None
    region: tuple[NonNegativeInt, NonNegativeInt, int, int] | None = None
    mm_per_pixel: float | None = Field(None, ge=1e-4, le=1e3)
    speed_m_per_min: float | None = Field(None, gt=0, le=1e4)
    direction: Literal["down", "up", "left", "right"] | None = None
    descriptor: Literal["balanced", "accurate", "fast", "texture"] = "balanced"
    rules: tuple[Rule, ...] | None = None
    """None leaves the station's own."""

    @model_validator(mode="after")
    def _check_region(self) -> Self:
        if self.region and min(self.region[2:]) < MIN_REGION:
            raise ValueError(f"a region must be at least {MIN_REGION} pixels a side. Draw a larger one")
        return self


def add_product(db: sqlite3.Connection, product: Product) -> int:
    """Returns its row. Raises BeltsightError."""
    if any(each["name"].casefold() == product.name.casefold() for each in list_products(db)):
        raise BeltsightError(f"There is a product called {product.name} already. Open it, or choose another name.")
    row = db.execute("INSERT INTO products (settings) VALUES (?)", [product.model_dump_json()]).lastrowid
    assert row is not None
    return row


def read_product(db: sqlite3.Connection, row: int) -> Product:
    """Raises NotFoundError."""
    found = db.execute("SELECT settings FROM products WHERE row = ?", [row]).fetchone()
    if found is None:
        raise NotFoundError(f"There is no product {row}. Choose one from the list.")
    return Product.model_validate_json(found["settings"])


def change_product(db: sqlite3.Connection, row: int, product: Product) -> None:
    """Raises BeltsightError."""
    before = read_product(db, row)
    if (product.name, product.kind) != (before.name, before.kind):
        raise BeltsightError("A product keeps its name and its kind. Set up a new one.")
    db.execute("UPDATE products SET settings = ? WHERE row = ?", [product.model_dump_json(), row])
    if product.region != before.region:
        db.execute("UPDATE photos SET sorted = 0 WHERE product = ?", [row])
    if (product.region, product.descriptor) != (before.region, before.descriptor):
        mark_outdated(db, row)


def list_products(db: sqlite3.Connection) -> list[dict[str, Any]]:
    """The newest first, each with its number of photos and its latest model."""
    found = db.execute(
        "SELECT row, settings, (SELECT count(*) FROM photos WHERE product = p.row) AS photos,"
        " (SELECT model FROM trained WHERE product = p.row ORDER BY rowid DESC) AS model FROM products p"
        " ORDER BY row DESC"
    )
    return [json.loads(settings) | {"row": row, "photos": n, "model": model} for row, settings, n, model in found]


def mark_outdated(db: sqlite3.Connection, row: int) -> None:
    """Say that training again would give another model."""
    db.execute("UPDATE products SET revision = revision + 1 WHERE row = ?", [row])


def revision_of(db: sqlite3.Connection, row: int) -> int:
    """It rises with each change to what training reads."""
    return db.execute("SELECT revision FROM products WHERE row = ?", [row]).fetchone()[0]


def record_trained(
    db: sqlite3.Connection, row: int, revision: int, model: str, file: str, result: dict[str, Any]
) -> list[str]:
    """Note a new model. Returns the files of the product's earlier ones that were never sent, which it replaces."""
    unsent = forget_unsent(db, row)
    values = [model, row, revision, file, now_ms(), json.dumps(result)]
    db.execute("INSERT INTO trained VALUES (?, ?, ?, ?, ?, ?, 0)", values)
    return unsent


def forget_unsent(db: sqlite3.Connection, row: int) -> list[str]:
    """Returns the files of those of a product's models that no station was given."""
    unsent = db.execute("DELETE FROM trained WHERE product = ? AND NOT sent RETURNING file", [row])
    return [file for (file,) in unsent]


def latest_trained(db: sqlite3.Connection, row: int) -> dict[str, Any] | None:
    """It is `outdated` if the photos, labels or region have changed since."""
    found = db.execute("SELECT * FROM trained WHERE product = ? ORDER BY rowid DESC", [row]).fetchone()
    if found is None:
        return None
    return dict(found) | {"result": json.loads(found["result"]), "outdated": found["revision"] != revision_of(db, row)}
