"""What the pages and the API are served from."""

from dataclasses import dataclass
from typing import Annotated, Protocol

from fastapi import Depends, HTTPException, Request

from stream_monitor.config.console import Console
from stream_monitor.console.incidents import Incident
from stream_monitor.console.store import Store
from stream_monitor.events import Feedback


class Link(Protocol):
    """The console's tie to a monitor: through Kafka, or in the same process."""

    name: str

    @property
    def trouble(self) -> str | None:
        """Why the store may be behind, as a sentence."""

    def send(self, feedback: Feedback) -> None: ...


@dataclass(frozen=True)
class Site:
    settings: Console
    store: Store
    link: Link

    def incident(self, incident_id: str) -> Incident:
        if incident := self.store.incident(incident_id):
            return incident
        raise HTTPException(404, f"There is no incident {incident_id!r}.")


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


CurrentSite = Annotated[Site, Depends(_site)]
