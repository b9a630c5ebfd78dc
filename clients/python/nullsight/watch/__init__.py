"""A watched folder: each file that appears in it becomes one job, and then one result."""

from nullsight.watch.folder import Folder
from nullsight.watch.journal import Journal
from nullsight.watch.watcher import Watcher

__all__ = ["Folder", "Journal", "Watcher"]
