"""What a route works with."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from trainer.console.config import ConsoleConfig
from trainer.console.jobs import Jobs
from trainer.console.learning.frames import Frames
from trainer.console.learning.teacher import Teacher
from trainer.console.records.database import Database
from trainer.console.records.listener import Listener
from trainer.console.setup.workshop import Workshop


@dataclass(frozen=True)
class Parts:
    """The running console."""

    config: ConsoleConfig
    database: Database
    listener: Listener
    frames: Frames
    teacher: Teacher
    jobs: Jobs
    workshop: Workshop


async def _parts(request: Request) -> Parts:
    return request.app.state.parts


Console = Annotated[Parts, Depends(_parts)]
