#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later

"""Searches Unicode's character names as you type, in SQLite, off the main thread."""

import pathlib
import sys
import tempfile

import gi

gi.require_version("Gtk", "4.0")
gi.require_version("Tp", "1.0")

from gi.repository import Gtk, Tp  # noqa: E402

import characters  # noqa: E402


class SearchWindow(Gtk.ApplicationWindow):  # type: ignore[misc]
    def __init__(self, application: Gtk.Application, executor: Tp.Executor) -> None:
        super().__init__(application=application, title="Characters", default_width=520,
                         default_height=480)

        self.entry = Gtk.SearchEntry(placeholder_text="Try “left arrow”", sensitive=False)
        self.progress = Gtk.ProgressBar()
        self.status = Gtk.Label(label="Indexing…", xalign=0, wrap=True, css_classes=["dim-label"])
        self.results = Gtk.StringList()
        self.set_child(self.lay_out())

        # Closing the window cancels its work, and no result arrives after that.
        self.tasks = Tp.TaskGroup(executor, owner=self)

        self.entry.connect("changed", self.search)
        self.tasks.run(characters.fill, on_result=self.show_ready, on_error=self.show_error,
                       on_progress=lambda fraction, _: self.progress.set_fraction(fraction))

    def search(self, entry: Gtk.SearchEntry) -> None:
        # The key replaces the search before, and the delay waits for a pause in the typing.
        self.tasks.run(characters.search, entry.get_text(), key="search", delay=0.1,
                       on_result=self.show_results, on_error=self.show_error)

    def show_ready(self, n_characters: int) -> None:
        self.progress.set_visible(False)
        self.status.set_text(f"{n_characters:,} characters")
        self.entry.set_sensitive(True)
        self.entry.grab_focus()

    def show_results(self, rows: list[tuple[int, str]]) -> None:
        lines = [f"{chr(code)}\t{name.capitalize()}, U+{code:04X}" for code, name in rows]
        self.results.splice(0, self.results.get_n_items(), lines)
        more = " or more" if len(rows) == characters.LIMIT else ""
        self.status.set_text(f"{len(rows)}{more} found" if self.entry.get_text() else "")

    def show_error(self, error: BaseException) -> None:
        self.status.set_text(f"Failed: {error}")

    def lay_out(self) -> Gtk.Widget:
        factory = Gtk.SignalListItemFactory()
        factory.connect("setup", lambda _, row: row.set_child(Gtk.Label(xalign=0, margin_start=6)))
        factory.connect("bind",
                        lambda _, row: row.get_child().set_text(row.get_item().get_string()))
        view = Gtk.ListView(model=Gtk.NoSelection(model=self.results), factory=factory)

        box = Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=6, margin_top=12,
                      margin_bottom=12, margin_start=12, margin_end=12)
        for child in (self.entry, self.progress,
                      Gtk.ScrolledWindow(child=view, vexpand=True, has_frame=True), self.status):
            box.append(child)
        return box


def main(application: Gtk.Application) -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "characters.db")
        with Tp.Executor(2, "search", characters.connect, (path,)) as executor:
            application.connect("activate", lambda app: SearchWindow(app, executor).present())
            return int(application.run(sys.argv))


if __name__ == "__main__":
    sys.exit(main(Gtk.Application()))
