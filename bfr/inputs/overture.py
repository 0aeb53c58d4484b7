"""`--overture`: the layers of a release, by the folders in which Overture publishes them."""

from dataclasses import replace
from typing import Any

from bfr.inputs.formats.files import readable
from bfr_core.errors import InputError
from bfr_core.settings import LayerSettings, Settings
from bfr_core.store.storage import Location

FOLDERS = {
    "buildings": "theme=buildings/type=building",
    "pois": "theme=places/type=place",
    "parcels": "theme=base/type=land_use",
    "roads": "theme=transportation/type=segment",
}


def with_overture(settings: Settings) -> Settings:
    """The settings, in which each layer that has no file of the user's has the release's folder, if there is one."""
    if not settings.overture:
        return settings
    if settings.osm:
        raise InputError("--overture and --osm would each give every layer. Give one of them.")
    if not settings.boundary:
        raise InputError("An Overture release covers the world. Say which part you want with --boundary.")
    with readable(settings.overture):
        release = Location.of(settings.overture)
        folders = {name: release / folder for name, folder in FOLDERS.items() if (release / folder).is_folder()}
    if not folders:
        raise InputError(
            f"{settings.overture} is no Overture release: it has no folder such as {FOLDERS['buildings']}. "
            "Give the folder that is named for the release's date."
        )
    layers = {name: getattr(settings, name) or LayerSettings() for name in folders}
    filled: dict[str, Any] = {
        name: replace(layer, path=(str(folders[name]),)) for name, layer in layers.items() if not layer.path
    }
    return replace(settings, **filled)
