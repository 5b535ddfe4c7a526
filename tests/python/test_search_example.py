# SPDX-License-Identifier: LGPL-2.1-or-later

"""Types into the search example. It needs a display, which Meson takes from xvfb-run."""

import pathlib
import sys
import unittest

from support import GLib, PATIENCE, TestCase, gi

sys.path.insert(0, str(pathlib.Path(__file__).parents[2] / "examples" / "search"))

try:
    gi.require_version("Gtk", "4.0")
except ValueError:
    print("Skipped: the GTK 4 typelib is not installed")
    sys.exit(77)

import search  # noqa: E402


def lines(window):
    return [item.get_string() for item in window.results]


class Search(TestCase):
    def drive(self, script):
        """Runs the program with a user: a generator that yields what it waits for."""
        application, outcome = search.Gtk.Application(), []

        def step(user, condition):
            try:
                if condition():
                    GLib.timeout_add(5, step, user, next(user))
                else:
                    GLib.timeout_add(5, step, user, condition)
            except BaseException as error:
                outcome.append(error)
                application.get_windows()[0].close()

        application.connect("window-added", lambda _, window: GLib.idle_add(
            step, script(window), window.get_mapped, priority=GLib.PRIORITY_HIGH))
        watchdog = GLib.timeout_add_seconds(PATIENCE, lambda: application.quit() or True)
        self.assertEqual(search.main(application), 0)
        GLib.source_remove(watchdog)

        self.assertTrue(outcome, "the user waited in vain")
        if not isinstance(outcome[0], StopIteration):
            raise outcome[0]

    def test_only_the_last_search_is_shown(self):
        def user(window):
            yield window.entry.get_sensitive
            self.assertGreater(window.progress.get_fraction(), 0.99)

            shown = []
            window.results.connect("items-changed", lambda *_: shown.append(lines(window)))
            for letter in "man snow":
                window.entry.insert_text(letter, -1)
            yield lambda: shown
            self.assertEqual(shown[0][0], "☃\tSnowman, U+2603")

            window.entry.set_text("'; DROP TABLE characters; -- %")
            yield lambda: window.status.get_text() == "0 found"
            window.entry.set_text("a")
            yield lambda: window.status.get_text() == "200 or more found"
            self.assertEqual(len(shown), 3)

        self.drive(user)

    def test_closing_the_window_ends_its_work(self):
        windows = []

        def user(window):
            windows.append(window)
            window.entry.set_text("snowman")
            yield from ()

        self.drive(user)
        self.assertFalse(windows[0].tasks.get_busy())
        self.assertEqual(lines(windows[0]), [])


if __name__ == "__main__":
    unittest.main()
