// SPDX-License-Identifier: LGPL-2.1-or-later

// Where the built pages look for the symbols of other namespaces.
/** @type {string[][]} */
globalThis.baseURLs = [
    ['GLib', 'https://docs.gtk.org/glib/'],
    ['GObject', 'https://docs.gtk.org/gobject/'],
    ['Gio', 'https://docs.gtk.org/gio/'],
];
