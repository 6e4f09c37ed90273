"""A stand-in for GitHub's cache. An entry never changes, and a run sees its own ref's and the default branch's."""

import shutil


class Cache:
    def __init__(self, folder):
        self.folder = folder
        self.entries = []

    def save(self, run, key, path):
        entry = (run.origin.folder, run.trigger.ref, path, key)
        assert entry not in self.entries and "," not in key
        shutil.copytree(path, self.folder / str(len(self.entries)))
        self.entries.append(entry)

    def restore(self, run, prefix, path):
        """Gives the key of the newest entry that matches."""
        for ref in (run.trigger.ref, "refs/heads/main"):
            for position, (*place, key) in reversed(list(enumerate(self.entries))):
                if place == [run.origin.folder, ref, path] and key.startswith(prefix):
                    shutil.copytree(self.folder / str(position), path, dirs_exist_ok=True)
                    return key
        return ""
